name: tmpfs-root-0777
group: conformance
description: A file of mode 0777 in a memory-backed emptyDir, as root
upstream: EmptyDir volumes should support (root,0777,tmpfs)
pod:
  containers:
    - name: main
      command:
        - sh
        - -c
        - |
          echo hello >/scratch/file && chmod 777 /scratch/file
          want="tmpfs 777 0 hello"
          seen="$(stat -f -c %T /scratch) $(stat -c "%a %u" /scratch/file) $(cat /scratch/file)"
          [ "$seen" = "$want" ] && exit 0
          echo "expected $want, saw $seen" >/dev/termination-log
          exit 70
      securityContext: {runAsUser: 0}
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
