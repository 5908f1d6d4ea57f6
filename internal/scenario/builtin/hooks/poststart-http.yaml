name: poststart-http
group: hooks
description: A postStart request reaches the pod
pod:
  # The kubelet kills a container whose hook fails, which then shows as a restart.
  restartPolicy: Always
  # The kubelet sends the request once, so a sidecar must be listening by then.
  initContainers:
    - name: listener
      restartPolicy: Always
      command:
        - sh
        - -c
        - |
          mkdir -p /tmp/www/cgi-bin && echo yes >/tmp/www/up
          printf '#!/bin/sh\necho yes >/tmp/www/hooked\necho\n' >/tmp/www/cgi-bin/hook && chmod +x /tmp/www/cgi-bin/hook
          httpd -p 8081 -h /tmp/www
          exec httpd -f -p 8080 -h /tmp/www
      startupProbe:
        httpGet: {path: /up, port: 8080}
        periodSeconds: 1
        timeoutSeconds: 10
        failureThreshold: 300
  containers:
    - name: main
      command: [sleep, "2147483647"]
      lifecycle:
        postStart:
          httpGet: {path: /cgi-bin/hook, port: 8081}
      readinessProbe:
        httpGet: {path: /hooked, port: 8080}
        periodSeconds: 1
        timeoutSeconds: 10
delete:
  keep: 0.4
expect:
  containers:
    listener: {exit: never}
    main:
      exit: never
      restarts: {max: 0}
      ready: {becomes: true}
