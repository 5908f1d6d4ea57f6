# shellcheck shell=sh
# The files of this folder are joined into one script for busybox's sh: this one first, and main.sh last. The script
# reports, and podchurn judges.
#
# $HOST is the node's root and $STATE a folder of the agent's own. The other variables come from
# layout.go, and their globs are expanded on purpose. What comes from the node or the cluster is only
# ever an argument: it is never evaluated.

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

uptime_seconds() {
  read -r now _ </proc/uptime
  now=${now%.*}
}

op_ping() { :; }
