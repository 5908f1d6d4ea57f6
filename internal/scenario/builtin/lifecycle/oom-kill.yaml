name: oom-kill
group: lifecycle
description: A container that outgrows its memory limit is reported as OOMKilled
upstream: OOMKiller The containers terminated by OOM killer should have the reason set to OOMKilled
pod:
  containers:
    - name: main
      # The pause lets the runtime start listening for the kill. The growth must be gradual: a
      # small VM's kernel refuses one large allocation, and kills nothing.
      command: [sh, -c, "sleep 5; exec tail /dev/zero"]
      resources:
        requests: {cpu: 5m, memory: 32Mi}
        limits: {cpu: "1", memory: 256Mi}
delete:
  keep: 0.4
expect:
  phase: Failed
  containers:
    main: {exit: 137, reason: OOMKilled}
