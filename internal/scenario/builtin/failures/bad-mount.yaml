name: bad-mount
group: failures
description: A container with a mount point below a file is refused, and its pod ends
pod:
  containers:
    - name: main
      command: [sleep, "2147483647"]
      volumeMounts:
        - {name: data, mountPath: /bin/sh/data}
  volumes:
    - {name: data, emptyDir: {}}
delete:
  keep: 0.4
expect:
  phase: Failed
  containers:
    main: {failsToStart: true}
