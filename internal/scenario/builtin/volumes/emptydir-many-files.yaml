name: emptydir-many-files
group: volumes
description: 2,000 files that one container wrote are all there in the next, and can be removed
pod:
  initContainers:
    - name: writer
      command: [sh, -c, "for n in $(seq 2000); do echo $n >/scratch/$n; done"]
      volumeMounts: &mounts
        - {name: scratch, mountPath: /scratch}
  containers:
    - name: main
      command:
        - sh
        - -c
        - |
          right=$(grep -r . /scratch | awk -F : '$1 == "/scratch/" $2' | wc -l)
          want="2000 right, 0 left"
          seen="$right right, $(rm -f /scratch/*; ls /scratch | wc -l) left"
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
