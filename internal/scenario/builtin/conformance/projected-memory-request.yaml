name: projected-memory-request
group: conformance
description: A projected volume gives the memory request
upstream: Projected downwardAPI should provide container's memory request
pod:
  containers:
    - name: main
      command:
        - sh
        - -c
        - |
          seen="$(cat /podinfo/value)"
          printf %s "$seen" >/dev/termination-log
          exit $((20 + 0x$(printf %s "$seen" | md5sum | cut -c1-4) % 100))
      # Both limits: with Kata's runtime-rs, a CPU limit alone gives a 32 MiB VM.
      resources:
        requests: {cpu: 15m, memory: 32Mi}
        limits: {cpu: 1250m, memory: 256Mi}
      volumeMounts:
        - {name: podinfo, mountPath: /podinfo}
  volumes:
    - name: podinfo
      projected:
        sources:
          - downwardAPI:
              items:
                - path: value
                  resourceFieldRef: {containerName: main, resource: requests.memory}
delete:
  keep: 0.4
expect:
  phase: Failed
  containers:
    main:
      report: $(requests.memory)
