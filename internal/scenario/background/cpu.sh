# shellcheck shell=sh
# cpu MIB SHA256 hashes that many zeroes again and again, and exits 70 if it gets another sum.
while :; do
  sum=$(dd if=/dev/zero bs=1M count="$1" 2>/dev/null | sha256sum)
  [ "${sum%% *}" = "$2" ] || break
done
echo "expected the SHA-256 sum $2, saw $sum" >"${TERMINATION_LOG:-/dev/termination-log}"
exit 70
