name: env-resources
group: conformance
description: The environment gives the requests and limits
upstream: Downward API should provide container's limits.cpu/memory and requests.cpu/memory as env vars
pod:
  containers:
    - name: main
      command:
        - sh
        - -c
        - |
          seen="$CPU_REQUEST $MEMORY_REQUEST $CPU_LIMIT $MEMORY_LIMIT"
          printf %s "$seen" >/dev/termination-log
          exit $((20 + 0x$(printf %s "$seen" | md5sum | cut -c1-4) % 100))
      # Both limits: with Kata's runtime-rs, a CPU limit alone gives a 32 MiB VM.
      resources:
        requests: {cpu: 15m, memory: 32Mi}
        limits: {cpu: 1250m, memory: 256Mi}
      env:
        - {name: CPU_REQUEST, valueFrom: {resourceFieldRef: {resource: requests.cpu, divisor: 1m}}}
        - {name: MEMORY_REQUEST, valueFrom: {resourceFieldRef: {resource: requests.memory}}}
        - {name: CPU_LIMIT, valueFrom: {resourceFieldRef: {resource: limits.cpu, divisor: 1m}}}
        - {name: MEMORY_LIMIT, valueFrom: {resourceFieldRef: {resource: limits.memory}}}
delete:
  keep: 0.4
expect:
  phase: Failed
  containers:
    main:
      report: $(requests.cpu) $(requests.memory) $(limits.cpu) $(limits.memory)
