name: secret-volume
group: volumes
description: A Secret's file has its contents, and cannot be written
secrets:
  keys: {key: test data and no secret}
pod:
  containers:
    - name: main
      command:
        - sh
        - -c
        - |
          want="5d03105217282c7c1d7a5a8283b6a96c read-only"
          seen="$(md5sum </keys/key | cut -c 1-32) $(touch /keys/new 2>&1 | grep -q Read-only && echo read-only)"
          [ "$seen" = "$want" ] && exit 0
          echo "expected $want, saw $seen" >/dev/termination-log
          exit 70
      volumeMounts:
        - {name: keys, mountPath: /keys}
  volumes:
    - name: keys
      secret: {secretName: keys}
delete:
  keep: 0.4
expect:
  phase: Succeeded
  containers:
    main: {exit: 0, exitOnFailedCheck: 70}
