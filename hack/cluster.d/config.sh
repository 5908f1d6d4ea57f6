# Writes the keys and settings of the local cluster. Sourced by hack/cluster.
# shellcheck shell=bash disable=SC2154

write_credentials() {
  local token
  token=$(openssl rand -hex 16)
  openssl genrsa -out "$dir/sa.key" 2048 2>/dev/null
  openssl req -x509 -newkey rsa:2048 -nodes -days 7 -subj /CN=local/O=system:masters \
    -addext subjectAltName=IP:127.0.0.1,IP:10.88.0.1 -keyout "$dir/tls.key" -out "$dir/tls.crt" 2>/dev/null
  echo "$token,admin,admin,system:masters" >"$dir/tokens.csv"
  cat >"$KUBECONFIG" <<YAML
apiVersion: v1
kind: Config
current-context: local
clusters: [{name: local, cluster: {server: "https://127.0.0.1:443", certificate-authority: $dir/tls.crt}}]
users: [{name: admin, user: {token: $token}}]
contexts: [{name: local, context: {cluster: local, user: admin}}]
YAML
}

# write_scheduler_config PLUGINS. The default limit of 50 calls a second would hold a pool back.
write_scheduler_config() {
  cat >"$dir/scheduler.yaml" <<YAML
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection: {kubeconfig: $KUBECONFIG, qps: 1000, burst: 1000}
leaderElection: {leaderElect: false}
parallelism: 1
profiles: [{schedulerName: default-scheduler, plugins: $1}]
YAML
}

write_containerd_config() {
  cat >"$node_dir/containerd.toml" <<TOML
version = 2
root = "$node_dir/containerd"
state = "/run/containerd"
[grpc]
address = "$node_dir/containerd.sock"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "$image"
restrict_oom_score_adj = true
disable_apparmor = true
[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "/usr/lib/cni"
conf_dir = "$node_dir/cni"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.standin]
runtime_type = "io.containerd.runc.v2"
$(kata_runtimes)
TOML
}

write_node_configs() {
  mkdir -p "$node_dir/cni" "$node_dir/faults"
  # The route covers the pods of both nodes, and the link between those. CNI CHECK fails on one with no gateway.
  cat >"$node_dir/cni/10-local.conflist" <<JSON
{"cniVersion":"1.0.0","name":"local","plugins":[{"type":"bridge","bridge":"cni0","isGateway":true,
 "ipam":{"type":"host-local","subnet":"$net.0.0/16","routes":[{"dst":"10.88.0.0/14","gw":"$net.0.1"}]}}]}
JSON
  if [ -n "${CLUSTER_CRIO:-}" ]; then write_crio_config; else write_containerd_config; fi
  cat >"$node_dir/kubelet.yaml" <<YAML
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication: {anonymous: {enabled: false}, webhook: {enabled: true}, x509: {clientCAFile: $dir/tls.crt}}
cgroupDriver: cgroupfs
cgroupRoot: /$cgroup
enforceNodeAllocatable: []
failSwapOn: false
oomScoreAdj: 0
makeIPTablesUtilChains: false
resolvConf: ""
# Nothing answers here, but without an address every pod gets a warning Event.
clusterDNS: [10.88.0.10]
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 100Mi}
${CLUSTER_KUBELET:-}
YAML
}
