name: prestop-http
group: hooks
description: A preStop request reaches the container before SIGTERM does
pod:
  terminationGracePeriodSeconds: 30
  containers:
    - name: main
      command:
        - sh
        - -c
        - |
          trap '[ -e /tmp/www/hooked ] && exit 43; echo "SIGTERM came, and the preStop hook had not run" >/dev/termination-log; exit 71' TERM
          mkdir -p /tmp/www/cgi-bin && echo yes >/tmp/www/up
          printf '#!/bin/sh\necho yes >/tmp/www/hooked\necho\n' >/tmp/www/cgi-bin/hook && chmod +x /tmp/www/cgi-bin/hook
          httpd -p 8081 -h /tmp/www
          httpd -p 8080 -h /tmp/www
          sleep 2147483647 & wait
      lifecycle:
        preStop:
          httpGet: {path: /cgi-bin/hook, port: 8081}
      readinessProbe:
        httpGet: {path: /up, port: 8080}
        periodSeconds: 1
        timeoutSeconds: 10
delete:
  keep: 0.4
  earlyGraceSeconds: 1
expect:
  containers:
    main:
      exit: never
      exitOnTerm: 43
      exitOnFailedShutdown: 71
      ready: {becomes: true}
