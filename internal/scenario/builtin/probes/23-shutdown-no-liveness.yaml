name: shutdown-no-liveness
group: probes
description: Readiness and liveness fail during a slow shutdown, and only readiness counts
upstream: should mark readiness on pods to false and disable liveness probes while pod is in progress of terminating
alsoAsSidecar: true
minKubelet: "1.28"
pod:
  restartPolicy: Always
  terminationGracePeriodSeconds: 60
  containers:
    - name: main
      command:
        - sh
        - -c
        - |
          trap 'rm /tmp/health; sleep 15; exit 42' TERM
          touch /tmp/health
          httpd -p 8080 -h /tmp
          sleep 2147483647 & wait
      # Kubelets 1.35 and 1.36 cancel exec probes once a pod is terminating (kubernetes#140881).
      readinessProbe:
        httpGet: {path: /health, port: 8080}
        periodSeconds: 2
        timeoutSeconds: 10
        failureThreshold: 1
      livenessProbe:
        httpGet: {path: /health, port: 8080}
        periodSeconds: 2
        timeoutSeconds: 10
        failureThreshold: 3
        initialDelaySeconds: 3
        terminationGracePeriodSeconds: 1
delete:
  keep: 0.4
  earlyGraceSeconds: 1
expect:
  observe: 3s
  containers:
    main:
      exit: never
      exitOnTerm: 42
      restarts: {max: 0}
      ready: {becomes: true, dropsOnShutdown: true}
