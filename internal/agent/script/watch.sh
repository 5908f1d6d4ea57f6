# shellcheck shell=sh
# The main process, which links sandboxes to their pods.

# Reads the paths of OCI configs, and prints "CONFIG POD-UID SANDBOX NETNS ROOT" for each new one. An empty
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
      for (config in seen) if (seen[config] != round - 1) { delete seen[config]; delete tries[config] }
      next
    }
    {
      seen[$0] = round + 0
      if (tries[$0]++ >= 8) next
      text = ""
      while ((getline line < $0) > 0) text = text line
      close($0)
      uid = field("\"io.kubernetes.(cri.sandbox-uid|pod.uid)\": ?\"[0-9a-f-]+\"")
      if (uid == "-") next
      tries[$0] = 8
      line = $0 " " uid " " field("\"io.kubernetes.(cri.sandbox-id|cri-o.SandboxID)\": ?\"[0-9a-f]+\"") " " field("\"path\": ?\"[^\" ]*/netns/[^\" ]+\"")
      line = line " " field("\"io.kubernetes.cri-o.MountPoint\": ?\"[^\" ]+\"")
      if (out == "") print line
      else print line > (file = out "/" (round + 1))
    }'
}

# Lists the configs four times a second, until podchurn has not called for $IDLE seconds.
list_configs() {
  last_call=$now
  while [ $((now - last_call)) -lt "$IDLE" ]; do
    printf '%s\n' $CONFIGS ''
    sleep 0.25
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
  list_configs | read_configs "$STATE/links" &
  wait
  thaw
}
