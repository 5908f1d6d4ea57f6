name: startup-fails
group: probes
description: The startup probe fails, though liveness would pass
upstream: should be restarted startup probe fails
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
        failureThreshold: 2
      livenessProbe:
        exec: {command: ["true"]}
        periodSeconds: 2
        timeoutSeconds: 10
        failureThreshold: 1
delete:
  keep: 0.4
expect:
  containers:
    main:
      exit: never
      restarts: {min: 1}
