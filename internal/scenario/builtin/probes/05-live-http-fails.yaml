name: live-http-fails
group: probes
description: HTTP liveness that starts to fail
upstream: should be restarted with a /healthz http liveness probe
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
          echo ok >/tmp/www/healthz
          (sleep 6; rm /tmp/www/healthz) &
          exec httpd -f -p 8080 -h /tmp/www
      # Holds the probe under test back until the container is set up, however slow the VM.
      startupProbe:
        httpGet: {path: /up, port: 8080}
        periodSeconds: 1
        timeoutSeconds: 10
        failureThreshold: 300
      livenessProbe:
        httpGet: {path: /healthz, port: 8080}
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
