name: one-sandbox
group: lifecycle
description: No second sandbox follows the success of an OnFailure pod
upstream: should not create extra sandbox if all containers are done
pod:
  restartPolicy: OnFailure
  containers:
    - name: main
      command: ["true"]
delete:
  keep: 0.4
expect:
  phase: Succeeded
  observe: 10s
  noEvents: [SandboxChanged]
  containers:
    main:
      exit: 0
      restarts: {max: 0}
