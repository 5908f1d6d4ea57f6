name: delete-during-exec
group: streams
description: A pod terminates promptly though an exec is still open in it
pod:
  containers:
    - name: main
      command: [sleep, "2147483647"]
delete:
  keep: 0.4
expect:
  containers:
    main: {exit: never}
  actions:
    - {container: main, exec: [sh, -c, "echo open; exec sleep 2147483647"], leaveOpen: true, want: open}
  goneWithin: 1m
