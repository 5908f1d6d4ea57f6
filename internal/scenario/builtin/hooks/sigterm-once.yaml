name: sigterm-once
group: hooks
description: SIGTERM comes once, and to the container's first process alone
pod:
  terminationGracePeriodSeconds: 30
  containers:
    - name: main
      command:
        - sh
        - -c
        - |
          fail() { echo "$1" >/dev/termination-log; exit 71; }
          count=0
          trap 'count=$((count + 1))' TERM
          sleep 2147483647 &
          child=$!
          mkdir -p /tmp/www && echo yes >/tmp/www/up && httpd -p 8080 -h /tmp/www
          wait
          sleep 2
          kill -0 $child || fail "SIGTERM came to a child process too"
          [ $count = 1 ] || fail "SIGTERM came more than once"
          exit 43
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
  knownIssue: kata-agent signalled all of a container's processes, and the first twice (https://github.com/kata-containers/kata-containers/issues/13152)
