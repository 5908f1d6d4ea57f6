name: poststart-exec
group: hooks
description: A postStart command runs in the container
pod:
  # The kubelet kills a container whose hook fails, which then shows as a restart.
  restartPolicy: Always
  containers:
    - name: main
      command: [sh, -c, "mkdir -p /tmp/www && exec httpd -f -p 8080 -h /tmp/www"]
      lifecycle:
        postStart:
          exec: {command: [sh, -c, "mkdir -p /tmp/www && echo yes >/tmp/www/hooked"]}
      readinessProbe:
        httpGet: {path: /hooked, port: 8080}
        periodSeconds: 1
        timeoutSeconds: 10
delete:
  keep: 0.4
expect:
  containers:
    main:
      exit: never
      restarts: {max: 0}
      ready: {becomes: true}
