name: init-fail
group: churn
description: A failing init container keeps the main one from starting
pod:
  initContainers:
    - name: init
      command: [sh, -c, exit 43]
  containers:
    - name: main
      command: [sh, -c, exit 45]
expect:
  phase: Failed
  containers:
    init: {exit: 43}
    main: {exit: 45, mayNotStart: true}
