name: bad-neighbour
group: failures
description: A container keeps working beside one that is refused again and again
pod:
  restartPolicy: Always
  containers:
    - name: good
      command: [sleep, "2147483647"]
    - name: bad
      command: [/no-such-command]
delete:
  keep: 0.4
expect:
  # The kubelet tries at once, and after a back-off of 10 s.
  observe: 20s
  containers:
    good: {exit: never, restarts: {max: 0}}
    bad: {failsToStart: true}
  actions:
    - {container: good, exec: [echo, alive], want: alive}
