name: host-aliases
group: network
description: The container's hosts file has the pod's hostAliases
pod:
  hostAliases:
    - {ip: 192.0.2.7, hostnames: [first.example, second.example]}
  containers:
    - name: main
      command:
        - sh
        - -c
        - |
          want="first.example second.example"
          seen="$(awk '$1 == "192.0.2.7" { print $2, $3 }' /etc/hosts)"
          [ "$seen" = "$want" ] && exit 0
          echo "expected $want, saw $seen" >/dev/termination-log
          exit 70
delete:
  keep: 0.4
expect:
  phase: Succeeded
  containers:
    main: {exit: 0, exitOnFailedCheck: 70}
