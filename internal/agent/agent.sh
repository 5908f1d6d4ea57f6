# shellcheck shell=sh
# All that a node agent does, for busybox's sh. It reports, and podchurn judges.
#
# $HOST is the node's root and $STATE a folder of the agent's own. The other variables come from
# layout.go, and their globs are expanded on purpose. What comes from the node or the cluster is only
# ever an argument: it is never evaluated.
# shellcheck disable=SC2013,SC2016,SC2086,SC2153,SC2154,SC2317,SC2329,SC3013

cd "$HOST" || exit 1

# section NAME COMMAND... prints the command's output, and then its status and its first error. A command that
# writes to stderr has failed, since a pipeline's status hides all but its last step.
section() {
  echo "== $1"
  shift
  error=
  "$@" 2>"$errors"
  status=$?
  read -r error <"$errors"
  echo "== status $status $error"
}

# search is grep over files that may vanish, which makes it exit with 2. Its other errors reach stderr.
search() {
  grep -s "$@"
  [ $? -le 2 ] || { echo "grep was killed, or did not start" >&2; return 1; }
}

need() {
  [ -e "$1" ] || { echo "cannot read $1" >&2; return 1; }
}

# Reads the paths of OCI configs, and prints "CONFIG POD-UID SANDBOX NETNS ROOT" for each new one. An empty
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
      line = line " " field("\"io.kubernetes.cri-o.MountPoint\": ?\"[^\" ]+\"")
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
  last_call=$now
  while [ $((now - last_call)) -lt "$IDLE" ]; do
    printf '%s\n' $CONFIGS ''
    sleep 0.25
    uptime_seconds
    if read -r latest <"$STATE/last-call"; then last_call=$latest; fi
  done | read_configs "$STATE/links"
}

op_ping() { :; }

print_uptime() {
  read -r uptime _ <proc/uptime && echo "$uptime"
}

# grep puts the file's name before each line, so that no process can forge another's.
print_processes() {
  need proc/1/stat || return 1
  set --
  for file in $(search -lE "(^|/)($PROGRAMS)" proc/[0-9]*/cmdline); do
    set -- "$@" "$file" "${file%cmdline}stat"
  done
  [ $# = 0 ] || search -H '' "$@"
}

# A zombie has no command line. Those of containers are left out.
print_zombies() {
  for file in $(search -lE '\) Z [^)]*$' proc/[0-9]*/stat); do
    if [ "${file%stat}ns/pid" -ef proc/1/ns/pid ]; then search -H '' "$file"; fi
  done
}

# Prints the PIDs of the node's own daemons: a pod may run a containerd or a kubelet too. Sets $runtime.
print_daemons() {
  runtime=proc/1
  for file in $(search -lxE "($RUNTIMES|kubelet) ?" proc/[0-9]*/comm); do
    daemon=${file%/comm}
    [ "$daemon/ns/pid" -ef proc/1/ns/pid ] || continue
    echo "${daemon#proc/}"
    # OpenShift hides the runtime's mounts from process 1.
    if [ "$daemon/root" -ef proc/1/root ] && grep -qsxE "($RUNTIMES) ?" "$file"; then runtime=$daemon; fi
  done
}

# Every process has a mount, so an empty table is a failure.
print_mounts() {
  cut -d' ' -f4,5 "$runtime/mountinfo" | grep .
}

# Prints each network namespace that has a process in it.
print_used_namespaces() {
  # shellcheck disable=SC2012
  ls -ln proc/[0-9]*/ns/net 2>/dev/null | awk '$NF ~ /^net:/ && !seen[$NF]++ { print $NF }'
}

print_paths() {
  need run || return 1
  for path in $PATHS; do
    if [ -e "$path" ] || [ -L "$path" ]; then echo "$path"; fi
  done
}

print_cgroups() {
  set -- sys/fs/cgroup/*
  need "$1" || return 1
  id='*????????????????????????????????????????????????????????????????*'
  found=$(find sys/fs/cgroup -type d \( -name "$id" ! -name '*pod*' -prune -o -name '*pod????????[-_]*' \) -print 2>&1)
  [ $? -le 1 ] || return 1
  # A cgroup may vanish under find. Version 1 has each one in every controller's tree.
  version=1
  if [ -e sys/fs/cgroup/cgroup.controllers ]; then version=2; fi
  printf '%s\n' "$found" | awk -v version=$version '
    $0 == "" || /^find: .*No such (file|device)/ { next }
    !/^sys\// { print | "cat >&2"; next }
    { key = $0; if (version == 1) sub("^sys/fs/cgroup/[^/]*", "", key) }
    !seen[key]++'
}

# print_links ROUND deletes the links of earlier rounds, which podchurn has.
print_links() {
  round=$1
  need "$STATE/links" || return 1
  set --
  for file in "$STATE"/links/*; do
    [ -f "$file" ] || continue
    if [ "${file##*/}" -lt "$round" ]; then set -- "$@" "$file"; else search -H '' "$file"; fi
  done
  [ $# = 0 ] || rm -f "$@"
}

op_census() {
  section uptime print_uptime
  section processes print_processes
  section zombies print_zombies
  section daemons print_daemons
  section mounts print_mounts
  section namespaces print_used_namespaces
  section paths print_paths
  section addresses search -H '^[0-9a-f]\{64\}' $ADDRESSES
  section cgroups print_cgroups
  # Last, so that what was seen above has had the most time to get its link.
  section links print_links "$1"
}

print_configs_of() {
  search -lF -e "$1" $CONFIGS | read_configs
}

# op_probe POD-UID shows the pod's sandbox as it is now.
op_probe() {
  section configs print_configs_of "$1"
  section processes print_processes
}

# A process that has exited is no error.
kill_targets() {
  for target; do
    pid=${target%:*}
    started=$(sed 's/.*) //' "proc/$pid/stat" | cut -d' ' -f20)
    [ "$started" = "${target#*:}" ] || continue
    tr '\0' ' ' <"proc/$pid/cmdline" | grep -qF -e "$(printf %.32s "$sandbox")" || continue
    if kill -KILL "$pid"; then echo "$pid"; fi
  done 2>/dev/null
}

# op_kill POD-UID SANDBOX PID:START-TIME... signals a process only if the runtime's own config still gives
# that sandbox to that pod, and the process is still the one that named the sandbox.
op_kill() {
  uid=$1 sandbox=$2
  shift 2
  configs=$(section configs print_configs_of "$uid")
  echo "$configs"
  case $configs in *" $uid $sandbox "*) ;; *) return 0 ;; esac
  section time date +%s
  section killed kill_targets "$@"
}

print_pss() {
  for pid; do search -H '^Pss:' "proc/$pid/smaps_rollup"; done
}

# op_pss PID... costs the kernel a walk over each process's memory.
op_pss() { section pss print_pss "$@"; }

# Prints "PID VERSION" for each process that still runs. It executes only the node's own programs: any container
# can give a process a hypervisor's name.
print_versions() {
  for pid; do
    program=$(readlink "proc/$pid/exe") || continue
    version=
    if [ "proc/$pid/ns/pid" -ef proc/1/ns/pid ] && [ ".$program" -ef "proc/$pid/exe" ] && echo "${program##*/}" | grep -qE "^($PROGRAMS)"; then
      version=$(timeout 5 chroot . "$program" --version </dev/null | head -n 1 | cut -c1-200)
    fi
    echo "$pid $version"
  done 2>/dev/null
}

# op_versions PID...
op_versions() { section versions print_versions "$@"; }

# The space keeps a file's text from being read as a section's header.
print_files() {
  for file; do
    if [ -f "$file" ]; then head -c 1000000 "$file" | awk '{ print " " $0 }'; fi
  done
}

# op_files PATH...
op_files() { section files print_files "$@"; }

# lines_with -e TEXT... keeps the last lines that have one of the texts. Debug lines and those with an
# environment are left out, since they can hold a container's secrets.
lines_with() {
  grep -F "$@" | grep -viE 'level\\*"?[=:]\\*"?(debug|trace)|envs?\\*"?[=:]' | tail -n 600 | cut -c1-32000 | sed 's/^/ /'
}

# print_log RUNTIME-PID -e TEXT...
print_log() {
  stderr=proc/$1/fd/2
  shift
  for log in "$stderr" $LOGS; do
    if [ -f "$log" ]; then tail -c 16000000 "$log"; fi
  done | lines_with "$@"
}

# runtime-rs has its sandbox's id in the field SOURCE, and its debug lines have the priorities 6 and 7.
# Before systemd 254, --since would make -n give the oldest entries.
print_journal() {
  timeout 15 chroot . journalctl --no-pager -q -a -o json --output-fields=MESSAGE,PRIORITY,SOURCE -p info -n 50000 $JOURNAL 2>/dev/null |
    awk '!(/"SOURCE" ?: ?"/ && /"PRIORITY" ?: ?"[67]"/)' | lines_with "$@"
}

# op_log RUNTIME-PID -e TEXT...
op_log() {
  section log print_log "$@"
  shift
  section journal print_journal "$@"
}

errors=$STATE/errors.$$
uptime_seconds
echo "$now" >"$STATE/last-call"
operation=$1
shift
"op_$operation" "$@"
rm -f "$errors"
echo "== end"
