name: port-forward
group: streams
description: A forwarded port reaches the container
pod:
  containers:
    - name: main
      command: [sh, -c, "mkdir /tmp/www && seq 5000 >/tmp/www/lines && exec httpd -f -p 8080 -h /tmp/www"]
      readinessProbe:
        httpGet: {path: /lines, port: 8080}
        periodSeconds: 1
        timeoutSeconds: 10
delete:
  keep: 0.4
expect:
  containers:
    main:
      exit: never
      ready: {becomes: true}
  actions:
    - {portForward: 8080/lines, wantLines: 5000}
  knownIssue: containerd dials the port in the pod's network namespace on the host, where a VM does not listen (https://github.com/kata-containers/kata-containers/issues/10843)
