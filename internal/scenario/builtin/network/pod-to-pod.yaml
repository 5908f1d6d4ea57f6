name: pod-to-pod
group: network
description: A pod reaches another pod of the run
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
    - {container: main, exec: [sh, -c, "timeout 5 wget -q -Y off -O - '$(peerURL)'"], want: $(peerName), within: 30s}
