#!/usr/bin/env bash
# Sends pods, one at a time, until one reproduces the finding. It needs bash and kubectl.
# Exit codes: 1 the finding was reproduced, 0 it was not, 2 it could not tell.
# CONTEXT, NAMESPACE and TRIES replace the current context, a namespace of its own, and the number of pods.
# CLASS (or "none") and IMAGE replace the pod's RuntimeClass and its images.
# shellcheck disable=SC2154,SC2317
set -u

# SETTINGS

# Each status becomes one line, such as: MODIFIED node=a phase=Running ready=True main:running
# shellcheck disable=SC2016
line='{{define "state"}}{{$name := .name}}{{with .state}}{{if .waiting}} {{$name}}:waiting{{end}}{{if .running}} {{$name}}:running{{end}}
  {{- with .terminated}} {{$name}}:exit={{.exitCode}}({{or .reason ""}}){{end}}{{end}}
  {{- with .lastState}}{{with .terminated}} before:{{$name}}:exit={{.exitCode}}({{or .reason ""}}){{end}}{{end}}{{end}}
  {{- .type}}{{with .object}} node={{or .spec.nodeName ""}} phase={{.status.phase}}
  {{- range .status.conditions}}{{if eq .type "Ready"}} ready={{.status}}{{end}}{{end}}
  {{- range .status.initContainerStatuses}}{{template "state" .}}{{end}}
  {{- range .status.containerStatuses}}{{template "state" .}}{{end}}{{end}}{{"\n"}}'
ended='phase=(Succeeded|Failed)'

context=${CONTEXT:-$(kubectl config current-context 2>/dev/null)}
namespace=${NAMESPACE:-$namespace}
tries=${TRIES:-$tries}
own_namespace='' has_objects='' name='' watcher=''
[[ $namespace ]] || namespace=podchurn-repro-$RANDOM$RANDOM own_namespace=yes
cluster=(kubectl ${context:+--context "$context"})
kube=("${cluster[@]}" --namespace "$namespace")
printf 'context: %s\nnamespace: %s\n' "${context:-none is set, so the default of kubectl}" "$namespace"

give_up() {
  printf 'CANNOT TELL: %s\n' "$1"
  exit 2
}

seen() {
  printf 'REPRODUCED in pod %s, on try %d: %s\n' "$name" "$try" "$finding"
  exit 1
}

stop_watching() {
  [[ $watcher ]] && kill "$watcher" 2>/dev/null
  watcher=''
}

clean_up() {
  stop_watching
  [[ $name ]] && "${kube[@]}" delete pod "$name" --ignore-not-found --timeout=1m >/dev/null
  [[ $has_objects ]] && "${kube[@]}" delete --ignore-not-found -f - <<<"$objects" >/dev/null
  [[ $own_namespace ]] && "${cluster[@]}" delete namespace "$namespace" --timeout=1m >/dev/null
}

# await PATTERN SECONDS prints the pod's statuses until one matches. It fails if the time is up first.
await() {
  local deadline=$((SECONDS + $2)) next
  until [[ $status =~ $1 ]]; do
    ((SECONDS < deadline)) || return 1
    if ! IFS= read -r -t $((deadline - SECONDS)) next <&3; then
      ((SECONDS + 1 >= deadline)) || give_up "the watch of pod $name ended"
      return 1
    fi
    [[ $next == "$status" ]] || printf '  %3ds  %s\n' $((SECONDS - began)) "${next//[[:cntrl:]]/}"
    status=$next
    [[ $is_judged && $symptom && $status =~ $symptom ]] && seen
    [[ $is_judged && $status =~ $far_enough ]] && was_tested=yes
  done
  return 0
}

try_one_pod() {
  began=$SECONDS status='' is_judged=yes was_tested=''
  name=$("${kube[@]}" create -f - -o 'jsonpath={.metadata.name}' <<<"$pod") || give_up 'the pod was refused'
  printf 'try %d: pod %s\n' "$try" "$name"
  # shellcheck disable=SC2016
  exec 3< <(exec "$BASH" -c 'echo $$; exec "$@"' watch "${kube[@]}" get pod "$name" --watch --output-watch-events -o "go-template=$line")
  read -r watcher <&3

  if ! await "$delete_when|$ended" "$start_timeout"; then
    [[ $hangs_at == start ]] && seen
    give_up "pod $name did not come far enough in $start_timeout s"
  fi
  if ((leave_alone_for > 0)); then
    await "$ended" "$leave_alone_for"
    is_judged=''
  fi
  [[ $delete_delay == 0 ]] || sleep "$delete_delay"
  printf '  %3ds  kubectl delete\n' $((SECONDS - began))
  "${kube[@]}" delete pod "$name" --wait=false --grace-period="$grace" >/dev/null || give_up "pod $name could not be deleted"
  if ! await '^DELETED' "$delete_timeout"; then
    [[ $hangs_at == delete ]] && seen
    give_up "pod $name was not removed in $delete_timeout s"
  fi
  stop_watching
  name=''
}

[[ $tries =~ ^[1-9][0-9]*$ ]] || give_up 'TRIES must be a number above 0'
if [[ ${CLASS:-} ]]; then
  [[ $CLASS =~ ^[a-z0-9.-]+$ ]] || give_up 'CLASS must be the name of a RuntimeClass, or none'
  class="\"$CLASS\""
  [[ $CLASS != none ]] || class=null
  pod=$(kubectl patch --local -f - --type=merge -p "{\"spec\":{\"runtimeClassName\":$class}}" -o yaml <<<"$pod") || give_up 'CLASS could not be set'
fi
if [[ ${IMAGE:-} ]]; then
  changed=$(kubectl set image --local -f - "*=$IMAGE" -o yaml <<<"$pod") || give_up 'IMAGE could not be set'
  # kubectl prints nothing if the pod has that image already.
  pod=${changed:-$pod}
fi
if [[ $own_namespace ]]; then
  "${cluster[@]}" create namespace "$namespace" >/dev/null || give_up 'no namespace could be made; name one in NAMESPACE'
fi
trap clean_up EXIT
trap 'exit 130' INT TERM HUP
# A new namespace takes no pod until it has its ServiceAccount.
for ((i = 0; i < 100; i++)); do
  "${kube[@]}" create --dry-run=server -f - <<<"$pod" >/dev/null 2>&1 && break
done
if [[ $objects ]]; then
  "${kube[@]}" create -f - <<<"$objects" >/dev/null || give_up "the pod's ConfigMaps were refused"
  has_objects=yes
fi

tested=0
for ((try = 1; try <= tries; try++)); do
  try_one_pod
  [[ $was_tested ]] && tested=$((tested + 1))
done
((2 * tested > tries)) || give_up "only $tested of $tries pods came far enough to be checked"
printf 'NOT REPRODUCED in %d pods that could have shown it\n' "$tested"
