# shellcheck shell=sh
# The main process, which links sandboxes to their pods.

# Reads a round of OCI bundles on each line, and prints "CONFIG POD-UID SANDBOX NETNS ROOT" for each new one. With
# "out" set, each round's lines go to a numbered file there.
read_configs() {
  awk -v out="${1:-}" '
    function field(pattern,  found) {
      if (!match(text, pattern)) return "-"
      found = substr(text, RSTART, RLENGTH - 1)
      sub(/.*"/, "", found)
      return found
    }
    # A bundle has no config at first, and then perhaps half of one.
    function read_config(bundle,  config, line, uid) {
      text = ""
      config = bundle "/config.json"
      while ((getline line < config) > 0) text = text line
      close(config)
      uid = field("\"io.kubernetes.(cri.sandbox-uid|pod.uid)\": ?\"[0-9a-f-]+\"")
      if (uid != "-" || text != "" && ++tries[bundle] >= 8) delete tries[bundle]
      if (uid == "-") return
      line = config " " uid " " field("\"io.kubernetes.(cri.sandbox-id|cri-o.SandboxID)\": ?\"[0-9a-f]+\"")
      line = line " " field("\"path\": ?\"[^\" ]*/netns/[^\" ]+\"") " " field("\"io.kubernetes.cri-o.MountPoint\": ?\"[^\" ]+\"")
      if (out == "") print line
      else print line > (out "/" NR)
    }
    $0 != listed {
      listed = $0
      for (i = 1; i <= NF; i++) {
        if (!($i in seen)) tries[$i] = 0
        seen[$i] = NR
      }
      for (bundle in seen) if (seen[bundle] != NR) { delete seen[bundle]; delete tries[bundle] }
    }
    {
      for (bundle in tries) read_config(bundle)
      if (out != "") close(out "/" NR)
    }'
}

# Lists the bundles four times a second, until podchurn has not called for $IDLE seconds.
list_bundles() {
  mkfifo "$STATE/silence" 2>/dev/null
  last_call=$now
  while echo $BUNDLES; [ $((now - last_call)) -lt "$IDLE" ]; do
    # To start sleep would cost more than all the rest.
    # shellcheck disable=SC3045
    read -r -t 0.25 _ <>"$STATE/silence"
    uptime_seconds
    if read -r latest <"$STATE/last-call"; then last_call=$latest; fi
  done
}

# A sandbox can come and go between two censuses, so its link to its pod is noted while it lives.
# However the agent ends, it leaves no process frozen.
op_watch() {
  mkdir -p "$STATE/links"
  trap 'thaw; exit' TERM
  # The shell runs a trap at once only while it is in wait.
  list_bundles | read_configs "$STATE/links" &
  wait
  thaw
}
