# shellcheck shell=sh
# What one sandbox takes of its node, and what the node has left.

# A node may have no pressure stall information, and no /dev/shm.
print_load() {
  search -HE '^(cpu|some) |^(MemTotal|MemAvailable|HugePages_Free|Hugepagesize):' proc/stat proc/meminfo proc/pressure/memory proc/pressure/io
  stat -f -c 'shm:%S %b %a' dev/shm 2>/dev/null || true
}

op_load() { section load print_load; }

print_sandbox() {
  for pid; do
    grep -HE '^(RssAnon|VmPTE):' "proc/$pid/status"
    grep -H '' "proc/$pid/cgroup" "proc/$pid/stat"
    # A guest's memory is the large, writable mappings. An emulator's code cache is large too, but executable.
    awk '
      $1 !~ /:$/ { writable = $2 ~ /^rw-/; shared = $6 ~ /^\/dev\/shm\// }
      $1 == "Size:" { size = $2 }
      $1 == "KernelPageSize:" { page = $2 }
      $1 == "Anonymous:" && writable && size >= 131072 { print FILENAME ":" $2, page, shared }
    ' "proc/$pid/smaps"
  done
}

# op_sandbox PID...
op_sandbox() {
  section sandbox print_sandbox "$@"
  section uptime print_uptime
}

# Prints nothing for a cgroup that has no memory controller.
print_cgroup() {
  usage=$1/memory.current prefix=
  [ -e "$usage" ] || usage=$1/memory.usage_in_bytes prefix=total_
  [ -e "$usage" ] || return 0
  echo "usage $(cat "$usage")"
  sed -nE "s/^$prefix(active_file|inactive_file|shmem|hugetlb) /\1 /p" "$1/memory.stat"
}

# op_cgroup PATH
op_cgroup() { section cgroup print_cgroup "$1"; }
