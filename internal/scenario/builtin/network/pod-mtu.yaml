name: pod-mtu
group: network
description: The container has the MTU that a pod of the default runtime gets on its node
pod:
  containers:
    - name: main
      command: [sleep, "2147483647"]
delete:
  keep: 0.4
expect:
  containers:
    main: {exit: never}
  actions:
    - {container: main, exec: [sh, -c, 'echo "an MTU of $(cat /sys/class/net/eth0/mtu) bytes"'], want: an MTU of $(mtu) bytes}
