# shellcheck shell=sh
# All that a node agent does, for busybox's sh. It reports, and podchurn judges.
#
# $HOST is the node's root and $STATE a folder of the agent's own. The other variables come from
# layout.go, and their globs are expanded on purpose. What comes from the node or the cluster is only
# ever an argument: it is never evaluated.
# shellcheck disable=SC2013,SC2016,SC2086,SC2153,SC2154,SC3013

cd "$HOST" || exit 1

# Reads the paths of OCI configs, and prints "CONFIG POD-UID SANDBOX NETNS" for each new one. An empty
# line ends a round. With "out" set, each round's lines go to a numbered file there.
read_configs() {
  awk -v out="${1:-}" '
    function field(pattern,  found) {
      if (!match(text, pattern)) return "-"
      found = substr(text, RSTART, RLENGTH - 1)
      sub(/.*"/, "", found)
      return found
    }
    $0 == "" {
      if (file != "") close(file)
      file = ""
      round++
      for (config in seen) if (seen[config] != round - 1) { delete seen[config]; delete tries[config] }
      next
    }
    {
      seen[$0] = round + 0
      if (tries[$0]++ >= 8) next
      text = ""
      while ((getline line < $0) > 0) text = text line
      close($0)
      uid = field("\"io.kubernetes.(cri.sandbox-uid|pod.uid)\": ?\"[0-9a-f-]+\"")
      if (uid == "-") next
      tries[$0] = 8
      line = $0 " " uid " " field("\"io.kubernetes.(cri.sandbox-id|cri-o.SandboxID)\": ?\"[0-9a-f]+\"") " " field("\"path\": ?\"[^\" ]*/netns/[^\" ]+\"")
      if (out == "") print line
      else print line > (file = out "/" (round + 1))
    }'
}

uptime_seconds() {
  read -r now _ </proc/uptime
  now=${now%.*}
}

# A sandbox can come and go between two censuses, so its link to its pod is noted while it lives.
# This is the pod's main process. It ends when podchurn has not called for $IDLE seconds.
op_watch() {
  mkdir -p "$STATE/links"
  heard=$now
  while [ $((now - heard)) -lt "$IDLE" ]; do
    printf '%s\n' $CONFIGS ''
    sleep 0.25
    uptime_seconds
    if read -r latest <"$STATE/heard"; then heard=$latest; fi
  done | read_configs "$STATE/links"
}

op_ping() { :; }

# grep puts the file's name before each line, so that no process can speak for another.
print_processes() {
  echo "== processes"
  set --
  for file in $(grep -lsE "(^|/)($PROGRAMS)" proc/[0-9]*/cmdline); do
    set -- "$@" "$file" "${file%cmdline}stat"
  done
  [ $# = 0 ] || grep -Hs '' "$@"
}

# op_census ROUND forgets the links of earlier rounds, which podchurn has.
op_census() {
  round=$1
  echo "== uptime"
  read -r uptime _ <proc/uptime && echo "$uptime"
  print_processes
  # A pod may run a containerd or a kubelet of its own.
  echo "== daemons"
  runtime=proc/1
  for file in $(grep -lsxE "$RUNTIMES|kubelet" proc/[0-9]*/comm); do
    daemon=${file%/comm}
    [ "$daemon/ns/pid" -ef proc/1/ns/pid ] || continue
    echo "${daemon#proc/}"
    # OpenShift hides the runtime's mounts from process 1.
    if [ "$daemon/root" -ef proc/1/root ] && grep -qxE "$RUNTIMES" "$file"; then runtime=$daemon; fi
  done
  echo "== mounts"
  cut -d' ' -f4,5 "$runtime/mountinfo" || exit 1
  echo "== paths"
  for path in $PATHS; do
    if [ -e "$path" ]; then echo "$path"; fi
  done
  echo "== addresses"
  grep -Hs '^[0-9a-f]\{64\}' $ADDRESSES
  echo "== cgroups"
  # Version 1 has each one in every controller's tree.
  find sys/fs/cgroup -type d \( -name '*????????????????????????????????????????????????????????????????*' ! -name '*pod*' -prune -o -name '*pod????????[-_]*' \) -print 2>/dev/null |
    awk '{ key = $0; sub("^sys/fs/cgroup/[^/]*", "", key) } !seen[key]++'
  # Last, so that what was seen above has had the most time to get its link.
  echo "== links"
  set --
  for file in "$STATE"/links/*; do
    if [ ! -f "$file" ]; then continue; elif [ "${file##*/}" -lt "$round" ]; then set -- "$@" "$file"; else grep -H '' "$file"; fi
  done
  [ $# = 0 ] || rm "$@"
}

print_configs_of() {
  echo "== configs"
  grep -lsF -e "$1" $CONFIGS | read_configs
}

# op_probe POD-UID shows the pod's sandbox as it is now.
op_probe() {
  print_configs_of "$1"
  print_processes
}

# op_kill POD-UID SANDBOX PID:START-TIME... signals a process only if the runtime's own config still gives
# that sandbox to that pod, and the process is still the one that named the sandbox.
op_kill() {
  uid=$1 sandbox=$2
  shift 2
  configs=$(print_configs_of "$uid")
  echo "$configs"
  case $configs in *" $uid $sandbox "*) ;; *) return 0 ;; esac
  echo "== time"
  date +%s
  echo "== killed"
  for target; do
    pid=${target%:*}
    started=$(sed 's/.*) //' "proc/$pid/stat" | cut -d' ' -f20)
    if [ "$started" = "${target#*:}" ] && tr '\0' ' ' <"proc/$pid/cmdline" | grep -qF -e "$(printf %.32s "$sandbox")" && kill -KILL "$pid"; then
      echo "$pid"
    fi
  done
}

# op_pss PID... costs the kernel a walk over each process's memory.
op_pss() {
  echo "== pss"
  for pid; do grep -Hs '^Pss:' "proc/$pid/smaps_rollup"; done
}

# op_versions PID... runs only the node's own programs: any container can give a process a hypervisor's name.
op_versions() {
  for pid; do
    program=$(readlink "proc/$pid/exe") || continue
    printf '== asked\n%s\n== versions\n' "$pid"
    if [ "proc/$pid/ns/pid" -ef proc/1/ns/pid ] && [ ".$program" -ef "proc/$pid/exe" ] && echo "${program##*/}" | grep -qE "^($PROGRAMS)"; then
      timeout 5 chroot . "$program" --version 2>/dev/null </dev/null | head -n 1 | cut -c1-200
    fi
  done
}

# op_log RUNTIME-PID -e TEXT... prints the last lines that have one of the texts. Debug lines and those
# with an environment are left out, since they can hold a container's secrets.
op_log() {
  echo "== log"
  log=proc/$1/fd/2
  shift
  if [ -f "$log" ]; then
    tail -c 16000000 "$log"
  else
    timeout 15 chroot . journalctl --no-pager -q -o short-iso-precise -p info -n 50000 --since=-30min _COMM=containerd _COMM=crio + SYSLOG_IDENTIFIER=kata 2>/dev/null
  fi | grep -F "$@" | grep -viE 'level"?[=:]"?(debug|trace)|envs?\\*"?[=:]' | tail -n 40 | cut -c1-500 | sed 's/^/ /'
}

uptime_seconds
echo "$now" >"$STATE/heard"
operation=$1
shift
"op_$operation" "$@"
echo "== end"
