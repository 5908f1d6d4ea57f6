# shellcheck shell=sh
# data MIB FILES goes round that many files of random data in its working directory. It checks each a whole round after
# it wrote it, and exits 70 if one has changed.
fail() {
  echo "$1" >"${TERMINATION_LOG:-/dev/termination-log}"
  exit 70
}

# Where the file system allows it, reads bypass the guest's page cache.
direct=iflag=direct
echo >probe
dd if=probe of=/dev/null bs=1M "$direct" 2>/dev/null || direct=
rm -f ./*.md5

while :; do
  for file in $(seq "$2"); do
    if [ -e "$file.md5" ]; then
      read -r written <"$file.md5"
      # shellcheck disable=SC2086
      found=$(dd if="$file" bs=1M $direct 2>/dev/null | md5sum)
      [ "$found" = "$written" ] || fail "a file was written with the MD5 sum ${written%% *}, and read with ${found%% *}"
    fi
    dd if=/dev/urandom bs=1M count="$1" 2>/dev/null | tee "$file" | md5sum >"$file.md5"
    sync "$file"
  done
  sleep 1
done
