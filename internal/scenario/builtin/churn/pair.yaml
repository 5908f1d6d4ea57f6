name: pair
group: churn
description: Two long-running containers, which both end
pod:
  containers:
    - name: first
      command: [sleep, "2147483647"]
    - name: second
      command: [sleep, "2147483647"]
expect:
  containers:
    first: {exit: never}
    second: {exit: never}
