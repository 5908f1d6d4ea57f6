name: live-grpc-passes
group: probes
description: gRPC liveness on a healthy server
upstream: should *not* be restarted with a GRPC liveness probe
alsoAsSidecar: true
minKubelet: "1.24"
pod:
  restartPolicy: Always
  containers:
    - name: main
      image: $(grpc)
      args: [grpc-health-checking]
      # Holds the probe under test back until the container is set up, however slow the VM.
      startupProbe:
        tcpSocket: {port: 5000}
        periodSeconds: 1
        timeoutSeconds: 10
        failureThreshold: 300
      livenessProbe:
        grpc: {port: 5000}
        periodSeconds: 2
        timeoutSeconds: 10
        failureThreshold: 2
delete:
  keep: 0.4
expect:
  observe: 12s
  containers:
    main:
      restarts: {max: 0}
      # Until then the probe under test has not run.
      ready: {becomes: true}
