name: vm-too-small
group: failures
description: A pod whose memory limit leaves its VM too small to boot still goes when it is deleted
pod:
  containers:
    - name: main
      command: ["true"]
      # runtime-rs adds only overhead_memory to this. The Go shim adds default_memory, and runs the pod.
      resources:
        requests: {cpu: 5m, memory: 16Mi}
        limits: {cpu: 500m, memory: 16Mi}
delete:
  keep: 0.4
expect:
  sandboxMayFail: true
  phase: Succeeded
  containers:
    main: {exit: 0}
