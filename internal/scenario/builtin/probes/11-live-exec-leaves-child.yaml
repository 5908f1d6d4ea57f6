name: live-exec-leaves-child
group: probes
description: Exec liveness that fails and leaves a child running past the timeout
upstream: should be restarted with a failing exec liveness probe that took longer than the timeout
alsoAsSidecar: true
pod:
  restartPolicy: Always
  containers:
    - name: main
      command: [sleep, "2147483647"]
      livenessProbe:
        exec: {command: [sh, -c, "sleep 10 & exit 1"]}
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
