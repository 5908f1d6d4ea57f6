name: graceful
group: churn
description: Traps SIGTERM and exits with a code of its own
pod:
  terminationGracePeriodSeconds: 30
  containers:
    - name: main
      command: [sh, -c, "trap 'exit 42' TERM; while :; do nc -l -p 8080 || sleep 1; done & wait"]
      # Ready proves that the trap is set. Confidential containers would deny an exec probe.
      readinessProbe:
        tcpSocket: {port: 8080}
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
