name: tmpfs-non-root-0644
group: conformance
description: A file of mode 0644 in a memory-backed emptyDir, as non-root
upstream: EmptyDir volumes should support (non-root,0644,tmpfs)
pod:
  containers:
    - name: main
      command:
        - sh
        - -c
        - |
          echo hello >/scratch/file && chmod 644 /scratch/file
          want="tmpfs 644 $(id -u) hello"
          seen="$(stat -f -c %T /scratch) $(stat -c "%a %u" /scratch/file) $(cat /scratch/file)"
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
