name: live-redirect-local
group: probes
description: HTTP liveness redirected to a local path that fails
upstream: should be restarted with a local redirect http liveness probe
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
          # httpd redirects /empty to /empty/, which has no index.
          mkdir /tmp/www/empty
          exec httpd -f -p 8080 -h /tmp/www
      # Holds the probe under test back until the container is set up, however slow the VM.
      startupProbe:
        httpGet: {path: /up, port: 8080}
        periodSeconds: 1
        timeoutSeconds: 10
        failureThreshold: 300
      livenessProbe:
        httpGet: {path: /empty, port: 8080}
        periodSeconds: 2
        timeoutSeconds: 10
        failureThreshold: 1
delete:
  keep: 0.4
expect:
  containers:
    main:
      exit: never
      restarts: {min: 1}
