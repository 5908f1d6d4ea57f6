name: oom-neighbour
group: resources
description: An OOM-killed container leaves the pod's other container running
pod:
  containers:
    - name: neighbour
      command: [sleep, "2147483647"]
      resources:
        requests: {cpu: 5m, memory: 32Mi}
        limits: {cpu: 500m, memory: 256Mi}
    - name: hog
      # As in oom-kill, the runtime needs the pause, and the growth must be gradual.
      command: [sh, -c, "sleep 5; exec tail /dev/zero"]
      resources:
        requests: {cpu: 5m, memory: 32Mi}
        limits: {cpu: 500m, memory: 64Mi}
delete:
  keep: 0.4
expect:
  phase: Running
  containers:
    neighbour: {exit: never}
    hog: {exit: 137}
  actions:
    - {container: neighbour, exec: [echo, alive], want: alive}
