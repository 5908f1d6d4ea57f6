name: logs-in-order
group: streams
description: A running container's log has all of its lines, in order
pod:
  containers:
    - name: main
      command: [sh, -c, "seq 2000; exec sleep 2147483647"]
delete:
  keep: 0.4
expect:
  containers:
    main: {exit: never}
  actions:
    - {container: main, logs: true, wantLines: 2000, within: 30s}
