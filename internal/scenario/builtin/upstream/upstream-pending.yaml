name: upstream-pending
group: upstream
description: Runs /bin/false and is deleted within 2 s
upstream: should never report success for a pending container
pod:
  containers:
    - name: fail
      command: [/bin/false]
delete:
  after: 0s..2s
expect:
  containers:
    fail: {exit: 1}
