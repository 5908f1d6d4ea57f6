name: live-redirect-away
group: probes
description: HTTP liveness redirected to another host, which is a warning
upstream: should *not* be restarted with a non-local redirect http liveness probe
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
          mkdir /tmp/www/cgi-bin
          cat >/tmp/www/cgi-bin/away <<'END'
          #!/bin/sh
          printf 'Status: 302 Found\r\nLocation: http://elsewhere.invalid/\r\n\r\n'
          END
          chmod +x /tmp/www/cgi-bin/away
          exec httpd -f -p 8080 -h /tmp/www
      # Holds the probe under test back until the container is set up, however slow the VM.
      startupProbe:
        httpGet: {path: /up, port: 8080}
        periodSeconds: 1
        timeoutSeconds: 10
        failureThreshold: 300
      livenessProbe:
        httpGet: {path: /cgi-bin/away, port: 8080}
        periodSeconds: 2
        timeoutSeconds: 10
        failureThreshold: 2
delete:
  keep: 0.4
expect:
  observe: 12s
  within: 1m
  events: [ProbeWarning]
  containers:
    main:
      exit: never
      restarts: {max: 0}
      # Until then the probe under test has not run.
      ready: {becomes: true}
