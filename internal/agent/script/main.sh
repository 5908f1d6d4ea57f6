# shellcheck shell=sh
# Runs the operation that the first argument names.

errors=$STATE/errors.$$
uptime_seconds
echo "$now" >"$STATE/last-call"
operation=$1
shift
"op_$operation" "$@"
section cpu times
rm -f "$errors"
echo "== end"
