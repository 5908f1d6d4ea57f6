# shellcheck shell=sh
# What the long-lived processes use.

print_count() { echo "proc/$pid/fd:$#"; }

# A process's stat comes last. If that has its start time, the rest was its own too.
print_usage() {
  pids=$*
  set --
  for pid in $pids; do
    print_count "proc/$pid/fd"/*
    set -- "$@" "proc/$pid/status" "proc/$pid/limits" "proc/$pid/stat"
  done
  search -HF -e Threads: -e RssAnon: -e VmData: -e VmSwap: -e 'Max open files' -e ') ' -e MemAvailable: "$@" proc/meminfo
}

# A shim serves kata-agent's figures on a Unix socket, which only the node's own curl can read.
print_guests() {
  for socket; do
    [ -S "$socket" ] || continue
    echo "socket $socket"
    { timeout 5 chroot . curl -s --noproxy '*' --unix-socket "/$socket" http://shim/metrics || echo "failed $?"; } 2>/dev/null |
      search -E '^(kata_agent_(threads|proc_status\{item="rssanon"\})|failed) '
  done
}

# op_usage "PID..." SOCKET...
op_usage() {
  section usage print_usage $1
  shift
  section guests print_guests "$@"
}
