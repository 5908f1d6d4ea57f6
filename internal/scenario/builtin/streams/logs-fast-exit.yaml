name: logs-fast-exit
group: streams
description: The last lines before a fast exit are in the log
pod:
  containers:
    - name: main
      # These fit in one read. See knownIssue for what a longer log meets.
      command: [seq, "500"]
delete:
  keep: 0.4
expect:
  phase: Succeeded
  containers:
    main: {exit: 0}
  actions:
    - {container: main, logs: true, wantLines: 500}
  knownIssue: containerd before 1.6.22 and 1.7.3 drops what it has not read when a container exits, whatever the runtime (https://github.com/containerd/containerd/issues/8643)
