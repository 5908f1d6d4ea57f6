name: pod-address
group: network
description: The container has the address that its pod's status gives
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
    - {container: main, exec: [ip, -o, address], want: " $(podIP)/"}
