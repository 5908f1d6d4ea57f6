# shellcheck shell=sh
# The restarts of --restart-every.

op_daemons() {
  section processes print_processes
  section daemons print_daemons
}

# Prints KEY=VALUE lines about what started the process with that PID.
print_supervisor() {
  parent=$(sed 's/.*) //' "proc/$1/stat" | cut -d' ' -f2)
  echo "Parent=$(cat "proc/$parent/comm")"
  unit=$(search -o '[^/]*\.service$' "proc/$1/cgroup" | head -n 1)
  [ -n "$unit" ] || return 0
  echo "Unit=$unit"
  for file in $(search -lF -e "/$unit" proc/[0-9]*/cgroup); do
    member=${file#proc/}
    echo "Member=${member%/cgroup}"
  done
  # What it does not print counts as a no.
  SYSTEMD_IGNORE_CHROOT=1 timeout 10 chroot . systemctl show \
    -p MainPID,Restart,KillMode,StartLimitIntervalUSec,StartLimitBurst,RequiredBy,BoundBy,ConsistsOf -- "$unit" 2>/dev/null || true
}

# op_supervisor PID
op_supervisor() { section supervisor print_supervisor "$1"; }

# op_restart PID:START-TIME SECONDS kills a daemon after a delay, since this call's answer passes through it.
op_restart() {
  (sleep "$2" && is_alive "$1" && kill -KILL "$pid") </dev/null >/dev/null 2>&1 &
}
