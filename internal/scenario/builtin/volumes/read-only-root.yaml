name: read-only-root
group: volumes
description: A read-only root and a read-only mount refuse a write, and an emptyDir takes it
pod:
  containers:
    - name: main
      command:
        - sh
        - -c
        - |
          try() { if refusal=$(touch "$1/file" 2>&1); then echo written; else echo "${refusal##*: }"; fi; }
          want="Read-only file system, Read-only file system, written"
          seen="$(try /tmp), $(try /frozen), $(try /scratch)"
          [ "$seen" = "$want" ] && exit 0
          echo "expected $want, saw $seen" >/dev/termination-log
          exit 70
      securityContext: {readOnlyRootFilesystem: true}
      volumeMounts:
        - {name: frozen, mountPath: /frozen, readOnly: true}
        - {name: scratch, mountPath: /scratch}
  volumes:
    - name: frozen
      emptyDir: {}
    - name: scratch
      emptyDir: {}
delete:
  keep: 0.4
expect:
  phase: Succeeded
  containers:
    main: {exit: 0, exitOnFailedCheck: 70}
