name: live-restarts-rise
group: probes
description: Liveness that keeps failing, up to five restarts
upstream: should have monotonically increasing restart count
alsoAsSidecar: true
pod:
  restartPolicy: Always
  containers:
    - name: main
      command: [sleep, "2147483647"]
      livenessProbe:
        exec: {command: ["false"]}
        periodSeconds: 2
        timeoutSeconds: 10
        failureThreshold: 1
delete:
  keep: 0.15
expect:
  # The kubelet's back-off alone takes minutes.
  within: 8m
  containers:
    main:
      exit: never
      restarts: {min: 5}
