name: missing-command
group: failures
description: A container whose command does not exist is refused, and its pod ends
pod:
  containers:
    - name: main
      command: [/no-such-command]
delete:
  keep: 0.4
expect:
  phase: Failed
  containers:
    main: {failsToStart: true}
