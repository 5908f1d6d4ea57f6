name: tmpfs-mount
group: conformance
description: A memory-backed emptyDir is a tmpfs that is world-writable
upstream: EmptyDir volumes volume on tmpfs should have the correct mode
pod:
  containers:
    - name: main
      command:
        - sh
        - -c
        - |
          want="tmpfs 777"
          seen="$(stat -f -c %T /scratch) $(stat -c %a /scratch | tail -c 4)"
          [ "$seen" = "$want" ] && exit 0
          echo "expected $want, saw $seen" >/dev/termination-log
          exit 70
      volumeMounts:
        - {name: scratch, mountPath: /scratch}
  volumes:
    - name: scratch
      emptyDir: {medium: Memory}
delete:
  keep: 0.4
expect:
  phase: Succeeded
  containers:
    main: {exit: 0, exitOnFailedCheck: 70}
