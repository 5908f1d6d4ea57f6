name: missing-hook
group: failures
description: A container whose postStart command does not exist is killed
pod:
  containers:
    - name: main
      command: [sleep, "2147483647"]
      lifecycle:
        postStart:
          exec: {command: [/no-such-command]}
delete:
  keep: 0.4
expect:
  phase: Failed
  containers:
    main: {exit: 137}
