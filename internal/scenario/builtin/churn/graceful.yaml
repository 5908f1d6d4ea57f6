name: graceful
group: churn
description: Traps SIGTERM and exits with a code of its own
pod:
  terminationGracePeriodSeconds: 30
  containers:
    - name: main
      command: [sh, -c, "trap 'exit 42' TERM; touch /tmp/ready; sleep 2147483647 & wait"]
      # Ready proves that the trap is set.
      readinessProbe:
        exec: {command: [test, -e, /tmp/ready]}
        periodSeconds: 2
        timeoutSeconds: 10
delete:
  # A SIGTERM that beats the trap is lost, and the pod would sit out its whole grace period.
  earlyGraceSeconds: 1
expect:
  containers:
    main:
      exit: never
      exitOnTerm: 42
      ready: {becomes: true}
