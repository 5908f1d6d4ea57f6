name: live-exec-times-out
group: probes
description: Exec liveness that exceeds its timeout
upstream: should be restarted with an exec liveness probe with timeout
alsoAsSidecar: true
featureGates: [ExecProbeTimeout]
pod:
  restartPolicy: Always
  containers:
    - name: main
      command: [sleep, "2147483647"]
      livenessProbe:
        exec: {command: [sleep, "10"]}
        periodSeconds: 2
        timeoutSeconds: 1
        failureThreshold: 1
delete:
  keep: 0.4
expect:
  containers:
    main:
      exit: never
      restarts: {min: 1}
