name: evict-storage
group: lifecycle
description: A pod that outgrows its ephemeral-storage limit is evicted
upstream: evicted pods should be terminal
pod:
  containers:
    - name: main
      command: [sh, -c, "dd if=/dev/zero of=/scratch/fill bs=1M count=10; sleep 2147483647"]
      resources:
        limits: {ephemeral-storage: 5Mi}
      volumeMounts:
        - {name: scratch, mountPath: /scratch}
  volumes:
    - name: scratch
      emptyDir: {}
delete:
  keep: 0.4
expect:
  phase: Failed
  reason: Evicted
  knownIssue: >-
    On Kata 3.31 a disk-backed emptyDir lives inside the guest, so the kubelet never sees it fill.
    Kata's commit a3e91d9ed2, first in 4.0.0, mends that; the setting is disable_guest_empty_dir
  containers:
    main: {exit: never}
