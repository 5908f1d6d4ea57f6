name: startup-holds-liveness
group: probes
description: The startup probe is still trying, so failing liveness does not count
upstream: should *not* be restarted by liveness probe because startup probe delays it
alsoAsSidecar: true
pod:
  restartPolicy: Always
  containers:
    - name: main
      command: [sleep, "2147483647"]
      startupProbe:
        exec: {command: ["false"]}
        periodSeconds: 2
        timeoutSeconds: 10
        failureThreshold: 100000
      livenessProbe:
        exec: {command: ["false"]}
        periodSeconds: 2
        timeoutSeconds: 10
        failureThreshold: 1
delete:
  keep: 0.4
expect:
  observe: 12s
  containers:
    main:
      exit: never
      restarts: {max: 0}
