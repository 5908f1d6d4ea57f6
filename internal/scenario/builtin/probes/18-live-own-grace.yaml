name: live-own-grace
group: probes
description: A liveness probe's short grace period overrides the pod's 500 s
upstream: should override timeoutGracePeriodSeconds when LivenessProbe field is set
alsoAsSidecar: true
pod:
  restartPolicy: Always
  terminationGracePeriodSeconds: 500
  containers:
    - name: main
      command: [sleep, "2147483647"]
      livenessProbe:
        exec: {command: ["false"]}
        periodSeconds: 2
        timeoutSeconds: 10
        failureThreshold: 1
        terminationGracePeriodSeconds: 2
delete:
  keep: 0.4
  graceSeconds: 1
expect:
  within: 90s
  containers:
    main:
      exit: never
      restarts: {min: 1}
