name: fs-group
group: volumes
description: A volume, a new file in it and the process all have the pod's fsGroup
pod:
  securityContext: {fsGroup: 2000}
  containers:
    - name: main
      command:
        - sh
        - -c
        - |
          touch /scratch/file
          want="volume 2000, file 2000, process 2000"
          seen="volume $(stat -c %g /scratch), file $(stat -c %g /scratch/file), process $(id -G | grep -ow 2000)"
          [ "$seen" = "$want" ] && exit 0
          echo "expected $want, saw $seen" >/dev/termination-log
          exit 70
      volumeMounts:
        - {name: scratch, mountPath: /scratch}
  volumes:
    - name: scratch
      emptyDir: {}
delete:
  keep: 0.4
expect:
  phase: Succeeded
  containers:
    main: {exit: 0, exitOnFailedCheck: 70}
