# shellcheck shell=sh
# fill [LIMIT] holds as many MiB as are written to the FIFO "target", and then answers on the FIFO "held". Given a limit
# in MiB, it first takes nine tenths of that, or of what the guest has if that is less. One process holds it all, so
# that an OOM kill ends the container.
mkfifo held target
exec awk -v limit="${1:-0}" '
  function fill(mib) { while (held < mib) chunks[++held] = chunk }
  BEGIN {
    for (chunk = "x"; length(chunk) < 1048576;) chunk = chunk chunk
    # With what malloc adds, it is then a whole number of pages.
    chunk = substr(chunk, 64)
    while ((getline < "/proc/meminfo") > 0) if ($1 == "MemAvailable:" && $2 / 1024 < limit) limit = $2 / 1024
    fill(0.9 * limit)
    while (1) {
      if ((getline target < "target") > 0) {
        fill(target + 0)
        print held + 0 > "held"
        close("held")
      }
      close("target")
    }
  }'
