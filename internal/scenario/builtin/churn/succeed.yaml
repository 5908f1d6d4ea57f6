name: succeed
group: churn
description: Exits 0 at once
pod:
  containers:
    - name: main
      command: ["true"]
expect:
  phase: Succeeded
  containers:
    main: {exit: 0}
