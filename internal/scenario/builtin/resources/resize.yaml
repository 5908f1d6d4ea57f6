name: resize
group: resources
description: A running container can use the memory that a resize adds
minKubelet: "1.33"
featureGates: [InPlacePodVerticalScaling]
pod:
  containers:
    - name: main
      command: [sleep, "2147483647"]
      resources:
        requests: {cpu: 5m, memory: 192Mi}
        limits: {cpu: "1", memory: 256Mi}
delete:
  keep: 0.4
expect:
  containers:
    main: {exit: never, restarts: {max: 0}}
  actions:
    # Only the limit grows, so a full node has no reason to put it off.
    - container: main
      resize: {limits: {memory: 512Mi}}
    - {container: main, exec: [dd, if=/dev/zero, of=/dev/null, bs=300M, count=1, iflag=fullblock], want: 1+0 records in}
  knownIssue: With static_sandbox_resource_mgmt, the default of Kata's runtime-rs, a resize adds nothing to the VM (https://github.com/kata-containers/kata-containers/issues/12866)
