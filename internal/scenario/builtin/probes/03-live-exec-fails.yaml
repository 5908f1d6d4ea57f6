name: live-exec-fails
group: probes
description: Exec liveness on a file that is removed
upstream: should be restarted with a exec "cat /tmp/health" liveness probe
alsoAsSidecar: true
pod:
  restartPolicy: Always
  containers:
    - name: main
      command:
        - sh
        - -c
        - |
          touch /tmp/health /tmp/up
          sleep 6
          rm /tmp/health
          sleep 2147483647
      # Holds the probe under test back until the container is set up, however slow the VM.
      startupProbe:
        exec: {command: [test, -e, /tmp/up]}
        periodSeconds: 1
        timeoutSeconds: 10
        failureThreshold: 300
      livenessProbe:
        exec: {command: [cat, /tmp/health]}
        periodSeconds: 2
        timeoutSeconds: 10
        failureThreshold: 1
delete:
  keep: 0.4
expect:
  containers:
    main:
      exit: never
      restarts: {min: 1, notBefore: 6s}
