# shellcheck shell=sh
# The memory, the versions, the files and the logs of what runs.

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
