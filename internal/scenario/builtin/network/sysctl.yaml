name: sysctl
group: network
description: A safe sysctl is set in the pod's network
pod:
  securityContext:
    sysctls:
      - {name: net.ipv4.ip_local_port_range, value: 20000 40000}
  containers:
    - name: main
      command:
        - sh
        - -c
        - |
          want="20000 40000"
          seen="$(tr '\t' ' ' </proc/sys/net/ipv4/ip_local_port_range)"
          [ "$seen" = "$want" ] && exit 0
          echo "expected $want, saw $seen" >/dev/termination-log
          exit 70
delete:
  keep: 0.4
expect:
  phase: Succeeded
  containers:
    main: {exit: 0, exitOnFailedCheck: 70}
