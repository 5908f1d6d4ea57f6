name: sidecar-stops-in-init
group: lifecycle
description: A sidecar stops promptly when its pod is deleted during init
pod:
  terminationGracePeriodSeconds: 120
  initContainers:
    - name: side
      restartPolicy: Always
      command: [sh, -c, "trap 'exit 42' TERM; touch /tmp/up; sleep 2147483647 & wait"]
      startupProbe:
        exec: {command: [test, -e, /tmp/up]}
        periodSeconds: 1
        timeoutSeconds: 10
        failureThreshold: 300
    - name: init
      command: [sh, -c, "trap 'exit 43' TERM; sleep 2147483647 & wait"]
  containers:
    - name: main
      command: [sh, -c, exit 45]
delete:
  keep: 0.4
  earlyGraceSeconds: 1
expect:
  # Time for the init container to set its trap: it can have no probe.
  observe: 5s
  goneWithin: 1m
  containers:
    side: {exit: never, exitOnTerm: 42}
    init: {exit: never, exitOnTerm: 43}
    main: {exit: 45, mayNotStart: true}
