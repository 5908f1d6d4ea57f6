name: emptydir-shared
group: volumes
description: Two running containers see each other's files, on disk and in memory
pod:
  containers:
    - name: ping
      command: [sh, -c, "touch /disk/ping; until [ -e /memory/pong ]; do sleep 0.2; done"]
      volumeMounts: &mounts
        - {name: disk, mountPath: /disk}
        - {name: memory, mountPath: /memory}
    - name: pong
      command: [sh, -c, "until [ -e /disk/ping ]; do sleep 0.2; done; touch /memory/pong"]
      volumeMounts: *mounts
  volumes:
    - name: disk
      emptyDir: {}
    - name: memory
      emptyDir: {medium: Memory}
delete:
  keep: 0.4
expect:
  phase: Succeeded
  within: 1m
  containers:
    ping: {exit: 0}
    pong: {exit: 0}
