name: prestop-outlasts-grace
group: hooks
description: A pod terminates promptly though its preStop command never ends
pod:
  terminationGracePeriodSeconds: 10
  containers:
    - name: main
      # Once the hook has run it ignores SIGTERM, since the two seconds that are then left are too few to demand an answer in.
      command:
        - sh
        - -c
        - |
          trap '[ -e /tmp/www/hooked ] || { echo "SIGTERM came, and the preStop hook had not run" >/dev/termination-log; exit 71; }' TERM
          mkdir -p /tmp/www && echo yes >/tmp/www/up && httpd -p 8080 -h /tmp/www
          while true; do sleep 2147483647 & wait; done
      lifecycle:
        preStop:
          exec: {command: [sh, -c, "touch /tmp/www/hooked; exec sleep 2147483647"]}
      readinessProbe:
        httpGet: {path: /up, port: 8080}
        periodSeconds: 1
        timeoutSeconds: 10
delete:
  keep: 0.4
  earlyGraceSeconds: 1
expect:
  goneWithin: 1m
  containers:
    main:
      exit: never
      exitOnFailedShutdown: 71
      ready: {becomes: true}
