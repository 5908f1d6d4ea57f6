name: emptydir-large-file
group: volumes
description: A file of 64 MiB that one container wrote is the same in the next
pod:
  initContainers:
    - name: writer
      # The pattern's length is odd, so that a block in the wrong place changes the sum.
      command: [sh, -c, "yes $(seq -s '' 50 99) | head -c 67108864 | tee /scratch/large | md5sum >/scratch/sum"]
      volumeMounts: &mounts
        - {name: scratch, mountPath: /scratch}
  containers:
    - name: main
      command:
        - sh
        - -c
        - |
          want="67108864 bytes, $(cat /scratch/sum)"
          seen="$(stat -c %s /scratch/large) bytes, $(md5sum </scratch/large)"
          [ "$seen" = "$want" ] && exit 0
          echo "expected $want, saw $seen" >/dev/termination-log
          exit 70
      volumeMounts: *mounts
  volumes:
    - name: scratch
      emptyDir: {}
delete:
  keep: 0.4
expect:
  phase: Succeeded
  containers:
    main: {exit: 0, exitOnFailedCheck: 70}
    writer: {exit: 0}
