name: stats
group: resources
description: The kubelet has a container's CPU time and memory, and both move
pod:
  containers:
    - name: main
      command: [sh, -c, "while :; do sleep 1; done"]
      resources:
        requests: {cpu: 10m, memory: 48Mi}
delete:
  keep: 0.4
expect:
  containers:
    main: {exit: never}
  actions:
    - {container: main, exec: [dd, if=/dev/zero, of=/dev/shm/filled, bs=1M, count=32], want: 32+0 records out}
    - {container: main, stats: {minMemory: 32Mi}}
