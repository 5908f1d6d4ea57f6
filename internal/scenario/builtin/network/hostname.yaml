name: hostname
group: network
description: The container has the pod's hostname
pod:
  hostname: churned-host
  containers:
    - name: main
      command:
        - sh
        - -c
        - |
          want="churned-host churned-host"
          seen="$(hostname) $(cat /etc/hostname)"
          [ "$seen" = "$want" ] && exit 0
          echo "expected $want, saw $seen" >/dev/termination-log
          exit 70
delete:
  keep: 0.4
expect:
  phase: Succeeded
  containers:
    main: {exit: 0, exitOnFailedCheck: 70}
