# PID 1 of the local cluster, or of its second node: when it is killed, every component and container goes with it.
# Sourced by hack/cluster.
# shellcheck shell=bash disable=SC2154

# supervise NAME CMD... keeps CMD running. "bounce" sets the pause before a restart.
supervise() {
  # Under the name of daemontools' supervisor, podchurn --restart-every knows that the daemon comes back.
  while printf supervise >/proc/self/comm; do
    "${@:2}" >>"$node_dir/$1.log" 2>&1 &
    echo $! >"$node_dir/$1.pid"
    wait $! || true
    sleep "$(cat "$node_dir/$1.pause" 2>/dev/null || echo 1)"
  done &
}

# The control plane and kwok share two cores with what they test, so they trade memory for CPU.
saving_cpu() { GOGC=400 GODEBUG=madvdontneed=0 DISABLE_HTTP2=1 "$@"; }

# start_control_plane [--no-node]
start_control_plane() {
  local controllers='*' admission=() plugins='{}'
  if [ "$1" = --no-node ]; then
    # A pool needs the CPU that would go to most controllers, to admission and to the scheduler's scores: without
    # those it takes the nodes in turn. No controller takes the taint off a new node, so it gets none.
    controllers=namespace,serviceaccount
    admission=(--disable-admission-plugins 'TaintNodesByCondition,LimitRanger,ResourceQuota,PodSecurity,MutatingAdmissionWebhook,ValidatingAdmissionWebhook,ValidatingAdmissionPolicy')
    plugins='{preScore: {disabled: [{name: "*"}]}, score: {disabled: [{name: "*"}]}}'
  fi
  write_scheduler_config "$plugins"
  GOMAXPROCS=1 supervise etcd etcd --data-dir /run/etcd --experimental-watch-progress-notify-interval 1s
  # With this service range the kubernetes Service is the bridge itself, so pods need no kube-proxy.
  # Debian's etcd is too old for WatchList, and kwok falls back to a plain list only if that is refused.
  supervise apiserver kube-apiserver --etcd-servers http://127.0.0.1:2379 --feature-gates WatchList=false \
    --advertise-address 10.88.0.1 --secure-port 443 --service-cluster-ip-range 10.88.0.0/24 \
    --tls-cert-file "$dir/tls.crt" --tls-private-key-file "$dir/tls.key" --enable-priority-and-fairness=false \
    --token-auth-file "$dir/tokens.csv" --authorization-mode RBAC --allow-privileged "${admission[@]}" \
    --kubelet-client-certificate "$dir/tls.crt" --kubelet-client-key "$dir/tls.key" \
    --kubelet-preferred-address-types InternalIP --service-account-issuer local \
    --service-account-key-file "$dir/sa.key" --service-account-signing-key-file "$dir/sa.key"
  await kubectl get --raw /readyz
  GOMAXPROCS=1 supervise scheduler kube-scheduler --config "$dir/scheduler.yaml" --secure-port 0
  GOMAXPROCS=1 supervise controllers kube-controller-manager --kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0 \
    --controllers "$controllers" --kube-api-qps 1000 --kube-api-burst 1000 \
    --service-account-private-key-file "$dir/sa.key" --root-ca-file "$dir/tls.crt"
}

# The kubelet rewrites these machine-wide settings unless they already read as it wants.
mask_sysctls() {
  local pair
  for pair in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    echo "${pair#*=}" >"/run/sysctl-${pair//\//-}"
    mount --bind "/run/sysctl-${pair//\//-}" "/proc/sys/${pair%=*}"
  done
}

make_cgroups() {
  local path
  for path in /sys/fs/cgroup /sys/fs/cgroup/*/; do
    if [ -e "$path/cgroup.procs" ]; then mkdir -p "$path/$cgroup"; fi
  done
  [ -d /sys/fs/cgroup/cpuset ] || return 0
  for path in cpuset.cpus cpuset.mems; do
    cat "/sys/fs/cgroup/cpuset/$path" >"/sys/fs/cgroup/cpuset/$cgroup/$path"
  done
}

start_containerd() {
  link_kata_shims
  supervise containerd containerd --config "$node_dir/containerd.toml"
  await copy_to_containerd "$dir/busybox.tar"
}

start_node() {
  local runtime=$node_dir/containerd.sock
  mask_sysctls
  make_cgroups
  if wants_journal; then start_journal; fi
  if runs_crio; then
    runtime=$crio_socket
    start_crio
  else
    start_containerd
  fi
  if [ -n "${CLUSTER_PROXY:-}" ]; then
    supervise proxy "$CLUSTER_PROXY" "$node_dir/proxy.sock" "$runtime" "$node_dir/faults"
    runtime=$node_dir/proxy.sock
    await test -S "$runtime"
  fi
  supervise kubelet kubelet --config "$node_dir/kubelet.yaml" --kubeconfig "$KUBECONFIG" --root-dir "$node_dir/kubelet" \
    --container-runtime-endpoint "unix://$runtime" --cert-dir "$node_dir/kubelet/pki" \
    --hostname-override "$node" --node-ip "$net.0.1"
  await kubectl wait --for=condition=Ready "node/$node" --timeout=1s
  await is_untainted
}

# A new node keeps its not-ready taint for a moment after it turns Ready.
is_untainted() { [ -z "$(kubectl get "node/$node" -o 'jsonpath={.spec.taints}')" ]; }

isolate() {
  local path
  mount --make-rshared /
  for path in /run /var/log /var/lib/cni /var/lib/kubelet; do
    mkdir -p $path
    mount -t tmpfs tmpfs $path
  done
  mount -t tmpfs -o "size=${CLUSTER_SHM:-50%}" tmpfs /dev/shm
  ip link set lo up
  # Without an address of its own a bridge takes a port's, and fails the CNI CHECK that CRI-O runs when that changes.
  ip link add cni0 address "02:00:00:00:00:${net#*.}" type bridge
  ip addr add "$net.0.1/16" dev cni0
  ip link set cni0 up
  touch "$node_dir/isolated"
}

init() {
  isolate
  saving_cpu start_control_plane "$1"
  if [ "$1" != --no-node ]; then
    start_node
    echo '{"apiVersion":"node.k8s.io/v1","kind":"RuntimeClass","metadata":{"name":"kata-standin"},"handler":"standin"}' |
      kubectl create -f -
    create_kata_classes
  fi
  await kubectl get serviceaccount default
  touch "$dir/ready"
  wait
}

init_second_node() {
  be_second_node
  isolate
  await ip addr add 10.90.0.2/30 dev peer0
  ip link set peer0 up
  ip route add 10.88.0.0/16 via 10.90.0.1
  sed s/127.0.0.1/10.88.0.1/ "$KUBECONFIG" >"$node_dir/kubeconfig"
  KUBECONFIG=$node_dir/kubeconfig
  start_node
  touch "$node_dir/ready"
  wait
}
