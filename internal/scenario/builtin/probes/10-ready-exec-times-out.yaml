name: ready-exec-times-out
group: probes
description: Exec readiness that exceeds its timeout
upstream: should not be ready with an exec readiness probe timeout
alsoAsSidecar: true
featureGates: [ExecProbeTimeout]
pod:
  restartPolicy: Always
  containers:
    - name: main
      command: [sleep, "2147483647"]
      readinessProbe:
        exec: {command: [sleep, "4"]}
        periodSeconds: 2
        timeoutSeconds: 1
delete:
  keep: 0.4
expect:
  observe: 12s
  containers:
    main:
      exit: never
      restarts: {max: 0}
      ready: {never: true}
