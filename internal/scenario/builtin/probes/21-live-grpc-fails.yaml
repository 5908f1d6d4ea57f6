name: live-grpc-fails
group: probes
description: gRPC liveness on the wrong port
upstream: should be restarted with a GRPC liveness probe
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
        grpc: {port: 2333}
        periodSeconds: 2
        timeoutSeconds: 1
        failureThreshold: 1
delete:
  keep: 0.4
expect:
  containers:
    main:
      restarts: {min: 1}
