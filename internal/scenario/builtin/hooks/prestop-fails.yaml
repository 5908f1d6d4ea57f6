name: prestop-fails
group: hooks
description: A container whose preStop command fails still gets its SIGTERM
pod:
  terminationGracePeriodSeconds: 30
  containers:
    - name: main
      command:
        - sh
        - -c
        - |
          trap '[ -e /tmp/www/hooked ] && exit 43; echo "SIGTERM came, and the preStop hook had not run" >/dev/termination-log; exit 71' TERM
          mkdir -p /tmp/www && echo yes >/tmp/www/up && httpd -p 8080 -h /tmp/www
          sleep 2147483647 & wait
      lifecycle:
        preStop:
          exec: {command: [sh, -c, "touch /tmp/www/hooked; exit 42"]}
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
