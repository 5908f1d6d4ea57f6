name: fail
group: churn
description: Exits at once with a code of its own
pod:
  containers:
    - name: main
      command: [sh, -c, exit 41]
expect:
  phase: Failed
  containers:
    main: {exit: 41}
