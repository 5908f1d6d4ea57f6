name: live-exec-passes
group: probes
description: Exec liveness on a file that stays
upstream: should *not* be restarted with a exec "cat /tmp/health" liveness probe
alsoAsSidecar: true
pod:
  restartPolicy: Always
  containers:
    - name: main
      command:
        - sh
        - -c
        - |
          touch /tmp/health
          sleep 2147483647
      # Holds the probe under test back until the container is set up, however slow the VM.
      startupProbe:
        exec: {command: [test, -e, /tmp/health]}
        periodSeconds: 1
        timeoutSeconds: 10
        failureThreshold: 300
      livenessProbe:
        exec: {command: [cat, /tmp/health]}
        periodSeconds: 2
        timeoutSeconds: 10
        failureThreshold: 2
delete:
  keep: 0.4
expect:
  observe: 12s
  containers:
    main:
      exit: never
      restarts: {max: 0}
      # Until then the probe under test has not run.
      ready: {becomes: true}
