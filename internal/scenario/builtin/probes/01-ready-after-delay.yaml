name: ready-after-delay
group: probes
description: Not ready before the initial delay, then ready
upstream: with readiness probe should not be ready before initial delay and never restart
alsoAsSidecar: true
pod:
  restartPolicy: Always
  containers:
    - name: main
      command: [sleep, "2147483647"]
      readinessProbe:
        exec: {command: ["true"]}
        periodSeconds: 2
        timeoutSeconds: 10
        initialDelaySeconds: 8
delete:
  keep: 0.4
expect:
  containers:
    main:
      exit: never
      restarts: {max: 0}
      ready: {becomes: true, notBefore: 8s}
