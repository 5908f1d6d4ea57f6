name: upstream-init
group: upstream
description: Runs /bin/false before /bin/true and is deleted within 2 s
upstream: should never report container start when an init container fails
pod:
  initContainers:
    - name: fail
      command: [/bin/false]
  containers:
    - name: blocked
      command: [/bin/true]
delete:
  after: 0s..2s
expect:
  containers:
    fail: {exit: 1}
    blocked: {exit: 0, mayNotStart: true}
