name: poststart-fails
group: hooks
description: A container whose postStart command fails is killed
pod:
  containers:
    - name: main
      command: [sleep, "2147483647"]
      lifecycle:
        postStart:
          exec: {command: [sh, -c, "exit 42"]}
delete:
  keep: 0.4
expect:
  phase: Failed
  within: 1m
  containers:
    main: {exit: 137}
