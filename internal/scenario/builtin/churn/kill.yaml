name: kill
group: churn
description: Sleeps with no SIGTERM handler, and is killed
pod:
  containers:
    - name: main
      command: [sleep, "2147483647"]
expect:
  containers:
    main: {exit: never}
