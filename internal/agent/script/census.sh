# shellcheck shell=sh
# The census: a listing of all that sandboxes hold on the node.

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

# print_oom_kills COUNT prints the kernel's count of OOM kills. Its log is read only if that is no longer COUNT.
print_oom_kills() {
  count=$(search '^oom_kill ' proc/vmstat)
  count=${count#* }
  if [ -z "$count" ] || [ "$count" = "$1" ]; then
    echo "$count"
  elif log=$(dmesg 2>/dev/null); then
    echo "$count"
    printf '%s\n' "$log" | search -F ' oom-kill:' | tail -n 200
  fi
}

# op_census ROUND OOM-COUNT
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
  section oom print_oom_kills "$2"
  section load print_load
  # Last, so that what was seen above has had the most time to get its link.
  section links print_links "$1"
}
