# shellcheck shell=sh
# restarted CODE exits with that code as soon as someone writes to its FIFO.
[ -p /wear/restart ] || mkfifo /wear/restart
read -r _ </wear/restart
exit "$1"
