name: clock
group: resources
description: The container's clock agrees with its node's
pod:
  initContainers:
    - name: reader
      command: [sh, -c, "date +%s >/data/time"]
      volumeMounts: [{name: data, mountPath: /data}]
  containers:
    - name: main
      command: [sleep, "2147483647"]
      volumeMounts: [{name: data, mountPath: /data}]
  volumes: [{name: data, emptyDir: {medium: Memory}}]
delete:
  keep: 0.4
expect:
  containers:
    reader: {exit: 0}
    main: {exit: never}
  actions:
    # The clock was read between two times that the node noted. A guest sets its own from a clock of whole seconds.
    - container: main
      exec:
        - awk
        - '{ late = $(podStart) - $1; early = $1 - $(containerStart) }
          { print (late > 2 ? late " s or more behind" : early > 2 ? early " s or more ahead" : "the clocks agree") }'
        - /data/time
      want: the clocks agree
