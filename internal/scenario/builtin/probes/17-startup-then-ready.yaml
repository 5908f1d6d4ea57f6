name: startup-then-ready
group: probes
description: Ready soon after the startup probe passes, well inside the readiness period
upstream: should be ready immediately after startupProbe succeeds
alsoAsSidecar: true
pod:
  restartPolicy: Always
  containers:
    - name: main
      command:
        - sh
        - -c
        - |
          # A kubelet that has just started delays each probe by up to one period: wait that out.
          sleep 62
          touch /tmp/up
          sleep 2147483647
      startupProbe:
        exec: {command: [test, -e, /tmp/up]}
        periodSeconds: 3
        timeoutSeconds: 10
        failureThreshold: 300
      readinessProbe:
        exec: {command: ["true"]}
        periodSeconds: 60
        timeoutSeconds: 10
delete:
  keep: 0.25
expect:
  within: 95s
  containers:
    main:
      exit: never
      restarts: {max: 0}
      ready: {becomes: true, notBefore: 62s}
