name: missing-exec
group: failures
description: An exec whose command does not exist fails at once, and the next one works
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
    - {container: main, exec: [/no-such-command], failsToStart: true}
    - {container: main, exec: [echo, alive], want: alive}
  knownIssue: runtime-rs never reports the end of an exec that could not start (https://github.com/kata-containers/kata-containers/issues/8026)
