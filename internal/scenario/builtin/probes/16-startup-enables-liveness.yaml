name: startup-enables-liveness
group: probes
description: The startup probe passes late, and then liveness fails
upstream: should be restarted by liveness probe after startup probe enables it
alsoAsSidecar: true
pod:
  restartPolicy: Always
  containers:
    - name: main
      command:
        - sh
        - -c
        - |
          sleep 10
          touch /tmp/up
          sleep 2147483647
      startupProbe:
        exec: {command: [test, -e, /tmp/up]}
        periodSeconds: 2
        timeoutSeconds: 10
        failureThreshold: 300
      livenessProbe:
        exec: {command: ["false"]}
        periodSeconds: 2
        timeoutSeconds: 10
        failureThreshold: 1
delete:
  keep: 0.4
expect:
  containers:
    main:
      exit: never
      restarts: {min: 1, notBefore: 10s}
