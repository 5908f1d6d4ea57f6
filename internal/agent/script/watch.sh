# shellcheck shell=sh
# The main process, which links sandboxes to their pods.

# Reads the paths of OCI bundles, and prints "CONFIG POD-UID SANDBOX NETNS ROOT" for each new one. An empty
# line ends a round. With "out" set, each round's lines go to a numbered file there.
read_configs() {
  awk -v out="${1:-}" '
    function field(pattern,  found) {
      if (!match(text, pattern)) return "-"
      found = substr(text, RSTART, RLENGTH - 1)
      sub(/.*"/, "", found)
      return found
    }
    $0 == "" {
      if (file != "") close(file)
      file = ""
      round++
      # Now and then, forget the bundles that are gone.
      if (round % 40 == 0) for (bundle in seen) if (seen[bundle] != round - 1) { delete seen[bundle]; delete tries[bundle] }
      next
    }
    {
      seen[$0] = round + 0
      if (tries[$0] >= 8) next
      text = ""
      config = $0 "/config.json"
      while ((getline line < config) > 0) text = text line
      close(config)
      uid = field("\"io.kubernetes.(cri.sandbox-uid|pod.uid)\": ?\"[0-9a-f-]+\"")
      # A bundle has no config at first, and then perhaps half of one.
      if (text != "") tries[$0]++
      if (uid == "-") next
      tries[$0] = 8
      line = config " " uid " " field("\"io.kubernetes.(cri.sandbox-id|cri-o.SandboxID)\": ?\"[0-9a-f]+\"") " " field("\"path\": ?\"[^\" ]*/netns/[^\" ]+\"")
      line = line " " field("\"io.kubernetes.cri-o.MountPoint\": ?\"[^\" ]+\"")
      if (out == "") print line
      else print line > (file = out "/" (round + 1))
    }'
}

# Lists the bundles four times a second, until podchurn has not called for $IDLE seconds.
list_bundles() {
  mkfifo "$STATE/silence" 2>/dev/null
  last_call=$now
  while printf '%s\n' $BUNDLES ''; [ $((now - last_call)) -lt "$IDLE" ]; do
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
