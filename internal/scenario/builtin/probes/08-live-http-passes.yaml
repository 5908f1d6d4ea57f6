name: live-http-passes
group: probes
description: HTTP liveness that stays healthy
upstream: should *not* be restarted with a /healthz http liveness probe
alsoAsSidecar: true
pod:
  restartPolicy: Always
  containers:
    - name: main
      command:
        - sh
        - -c
        - |
          mkdir /tmp/www && echo ok >/tmp/www/up
          exec httpd -f -p 8080 -h /tmp/www
      # Holds the probe under test back until the container is set up, however slow the VM.
      startupProbe:
        httpGet: {path: /up, port: 8080}
        periodSeconds: 1
        timeoutSeconds: 10
        failureThreshold: 300
      livenessProbe:
        httpGet: {path: /up, port: 8080}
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
