# shellcheck shell=sh
# Logs 32 numbered lines of 1,000 bytes a second. A kubelet with its default settings rotates that every five minutes.
line=0
while :; do
  line=$((line + 1))
  printf '%-999s\n' "$line"
  [ $((line % 32)) != 0 ] || sleep 1
done
