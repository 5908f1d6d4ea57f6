# shellcheck shell=sh
# The faults of --chaos.

print_configs_of() {
  wanted=$1
  set --
  for bundle in $BUNDLES; do set -- "$@" "$bundle/config.json"; done
  search -lF -e "$wanted" "$@" | sed 's,/config.json$,,' | read_configs
}

# op_probe POD-UID shows the pod's sandbox as it is now.
op_probe() {
  section configs print_configs_of "$1"
  section processes print_processes
}

# is_alive PID:START-TIME is false if another process has that PID now. Sets $pid.
is_alive() {
  pid=${1%:*}
  [ "$(sed 's/.*) //' "proc/$pid/stat" 2>/dev/null | cut -d' ' -f20)" = "${1#*:}" ]
}

# A process that has exited is no error.
signal_targets() {
  for target; do
    is_alive "$target" || continue
    tr '\0' ' ' <"proc/$pid/cmdline" | grep -qF -e "$(printf %.32s "$sandbox")" || continue
    # It is noted first, so that none is stopped that thaw does not know of.
    if [ "$signal" = STOP ]; then touch "$STATE/frozen.$uid.$target" || continue; fi
    if kill "-$signal" "$pid"; then echo "$pid"; fi
  done 2>/dev/null
}

# op_signal SIGNAL POD-UID SANDBOX PID:START-TIME... signals a process only if the runtime's own config still gives
# that sandbox to that pod, and the process is still the one that named the sandbox.
op_signal() {
  signal=$1 uid=$2 sandbox=$3
  shift 3
  configs=$(section configs print_configs_of "$uid")
  echo "$configs"
  case $configs in *" $uid $sandbox "*) ;; *) return 0 ;; esac
  section time date +%s
  section signalled signal_targets "$@"
}

# thaw [POD-UID] continues the processes that were frozen: those of one pod, or all.
thaw() {
  for note in "$STATE/frozen.${1:-}"*; do
    [ -e "$note" ] || continue
    if is_alive "${note##*.}"; then kill -CONT "$pid" 2>/dev/null; fi
    rm -f "$note"
  done
}

op_thaw() { section thaw thaw "$@"; }
