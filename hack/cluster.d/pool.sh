# A pool of nodes that kwok simulates behind the real API server and scheduler. They run nothing: the stages
# here give the pods of the default mix the statuses and Events that a kubelet would. Sourced by hack/cluster.
# shellcheck shell=bash disable=SC2154

# stage NAME WHEN FROM TO begins a stage for the pods of which the jq expression WHEN holds.
# It is played FROM to TO milliseconds later, which may be jq expressions too.
stage() {
  cat <<YAML
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: $1}
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
      - jq: {key: '$2', operator: In, values: ["true"]}
  delay:
    durationFrom: {jq: {expression: '"\\($3)ms"'}}
    jitterDurationFrom: {jq: {expression: '"\\($4)ms"'}}
  steps:
YAML
}

# templated KIND FILE VARIABLES is a step whose template is in FILE.
templated() {
  echo "    - $1:"
  if [ "$1" = patch ]; then printf '        %s\n' 'subresource: status' 'type: json'; fi
  echo "        template: |"
  { echo "$3" && cat "$self.d/$2"; } | sed 's/^/          /'
}

set_status() { templated patch pool-status.tmpl "{{ \$step := \"$1\" }}"; }

# send_events CONTAINERS REASON... sends each Event for each of the first CONTAINERS containers.
# kwok's own step for Events names neither the container nor the node.
send_events() {
  local index reason
  for index in $(seq 0 $(($1 - 1))); do
    for reason in "${@:2}"; do
      templated apply pool-event.tmpl "{{ \$index := $index }}{{ \$reason := \"$reason\" }}"
    done
  done
}

# Beside its Lease, a kubelet reports its node's status every five minutes.
node_stage() {
  cat <<'YAML'
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: report}
spec:
  resourceRef: {apiGroup: v1, kind: Node}
  selector: {}
  delay: {durationMilliseconds: 290000, jitterDurationMilliseconds: 310000}
  steps:
    - patch:
        subresource: status
        template: 'status: {conditions: [{type: Ready, status: "True", reason: KubeletReady, lastHeartbeatTime: "{{ Now }}"}]}'
YAML
}

pod_stages() {
  local count has
  local deleted='(.metadata.deletionTimestamp != null)' accepted='(.status.containerStatuses != null)'
  local ended='(.status.phase | IN("Succeeded", "Failed"))' running='(.status.phase == "Running")'
  # Without a handler for SIGTERM, a container sits out its grace period.
  local grace='(if any(.spec.containers[].command[]?; startswith("trap ")) then 0 else .metadata.deletionGracePeriodSeconds * 1000 end)'
  # Two cores cannot carry every status. A busy kubelet sends only a pod's latest, and so three pods in four never show as creating.
  local skips='(.metadata.uid >= "4")'

  stage accept "($skips or $accepted or $deleted) | not" 20 60
  set_status accept
  # A stage has a fixed list of steps, so a pod of two containers needs its own.
  for count in 1 2; do
    has="([.spec.containers | length, 2] | min == $count)"
    stage "boot-$count" "$has and ($skips or $accepted) and (($running or $deleted or $ended) | not)" 900 2100
    send_events "$count" Pulled Created Started
    set_status boot
    stage "kill-$count" "$has and $deleted and $running" "$grace + 200" "$grace + 600"
    send_events "$count" Killing
    set_status stop
  done
  stage probe "$running and ($deleted | not) and any(.status.containerStatuses[]; .state.running and (.ready | not))" 100 2000
  set_status probe
  stage cancel-boot "$deleted and (($running or $ended) | not)" 200 600
  set_status stop
  # A pod with no grace period is going already.
  stage remove ".metadata.deletionGracePeriodSeconds > 0 and $ended" 50 150
  echo "    - delete: true"
}

# A node's status lists its 50 largest images, which is most of its size.
pool_images() {
  local i
  for i in $(seq 50); do
    printf '{"names":["localhost/team/service-%d@sha256:%064d","localhost/team/service-%d:1.0"],"sizeBytes":%d}\n' "$i" "$i" "$i" $((i << 22))
  done
}

pool_objects() {
  local i name images kubelet room='{"cpu":"16","memory":"64Gi","pods":"110"}'
  images=$(pool_images | paste -sd,) kubelet=$(kubelet --version)
  for i in $(seq "$1"); do
    printf -v name 'pool-%04d' "$i"
    cat <<JSON
{"apiVersion":"v1","kind":"Node",
 "metadata":{"name":"$name","annotations":{"kwok.x-k8s.io/node":"fake"},"labels":{"type":"kwok","kubernetes.io/hostname":"$name","kubernetes.io/os":"linux"}},
 "spec":{"podCIDR":"10.$((128 + i / 64)).$((i % 64 * 4)).0/22","taints":[{"key":"kwok.x-k8s.io/node","effect":"NoSchedule"}]},
 "status":{"capacity":$room,"allocatable":$room,"images":[$images],
  "addresses":[{"type":"InternalIP","address":"10.91.$((i / 256)).$((i % 256))"}],
  "nodeInfo":{"kubeletVersion":"${kubelet##* }","containerRuntimeVersion":"kwok://$kwok_version","kernelVersion":"none","operatingSystem":"linux","architecture":"amd64"},
  "conditions":[{"type":"Ready","status":"True","reason":"KubeletReady"}]}}
JSON
  done
  cat <<JSON
{"apiVersion":"node.k8s.io/v1","kind":"RuntimeClass","metadata":{"name":"kata-kwok"},"handler":"kwok",
 "overhead":{"podFixed":{"cpu":"250m","memory":"160Mi"}},
 "scheduling":{"nodeSelector":{"type":"kwok"},"tolerations":[{"key":"kwok.x-k8s.io/node","operator":"Exists"}]}}
JSON
}

# kwok simulates a node once it holds its Lease. A new node may have the taint not-ready until a controller has looked at it.
pool_is_ready() {
  [ "$(kubectl get leases -n kube-node-lease -o name | grep -c /pool-)" = "$1" ] &&
    [ -z "$(kubectl get nodes -l type=kwok -o 'jsonpath={.items[*].spec.taints[?(@.key!="kwok.x-k8s.io/node")].key}')" ]
}

# start_pool NODES runs among the cluster's processes.
start_pool() {
  {
    echo 'apiVersion: config.kwok.x-k8s.io/v1alpha1
kind: KwokConfiguration
options: {podPlayStageParallelism: 25, nodePlayStageParallelism: 4, nodeLeaseParallelism: 4, podsOnNodeSyncParallelism: 4}'
    node_stage
    pod_stages
  } >"$dir/kwok.yaml"
  GOMAXPROCS=1 saving_cpu supervise kwok kwok --config "$dir/kwok.yaml" --kubeconfig "$KUBECONFIG" -v warn \
    --manage-nodes-with-label-selector type=kwok --node-lease-duration-seconds 120
  pool_objects "$1" | kubectl create --validate=false -f - >/dev/null
  await pool_is_ready "$1"
}
