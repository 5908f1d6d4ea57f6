name: ready-never
group: probes
description: A readiness probe that always fails
upstream: with readiness probe that fails should never be ready and never restart
alsoAsSidecar: true
pod:
  restartPolicy: Always
  containers:
    - name: main
      command: [sleep, "2147483647"]
      readinessProbe:
        exec: {command: ["false"]}
        periodSeconds: 2
        timeoutSeconds: 10
delete:
  keep: 0.4
expect:
  observe: 12s
  containers:
    main:
      exit: never
      restarts: {max: 0}
      ready: {never: true}
