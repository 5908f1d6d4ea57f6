# Format 1. Every later release must open this file as it is.
version: 1
name: web
group: mine
description: Serves a page
alsoAsSidecar: true
minKubelet: "1.27"
annotations: {io.katacontainers.config.hypervisor.default_memory: "512"}
pod:
  restartPolicy: Always
  containers:
    - name: main
      command: [httpd, -f, -p, "8080", -h, /etc]
      resources: {requests: {cpu: 0.01, memory: 16Mi}}
      readinessProbe: {tcpSocket: {port: 8080}, initialDelaySeconds: 2}
delete: {keep: 0.5, graceSeconds: 5, earlyGraceSeconds: 1}
expect:
  phase: Running
  observe: 5s
  within: 1m
  goneWithin: 30s
  noEvents: [Unhealthy]
  containers:
    main: {exit: never, restarts: {max: 0}, ready: {becomes: true, notBefore: 2s}}
  actions:
    - {get: 8080/hosts, want: localhost}
---
name: twins
x-sleeper: &sleeper
  name: one
  command: [sleep, "600"] # long enough
pod:
  containers:
    - *sleeper
    - {<<: *sleeper, name: two}
delete: {after: 1s..3s}
