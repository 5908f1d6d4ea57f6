name: many-containers
group: resources
description: Ten containers run side by side in one pod, and all end
pod:
  containers:
    - {name: c0, command: &sleep [sleep, "2147483647"]}
    - {name: c1, command: *sleep}
    - {name: c2, command: *sleep}
    - {name: c3, command: *sleep}
    - {name: c4, command: *sleep}
    - {name: c5, command: *sleep}
    - {name: c6, command: *sleep}
    - {name: c7, command: *sleep}
    - {name: c8, command: *sleep}
    - {name: c9, command: *sleep}
delete:
  keep: 0.4
expect:
  phase: Running
  containers:
    c0: &runs {exit: never}
    c1: *runs
    c2: *runs
    c3: *runs
    c4: *runs
    c5: *runs
    c6: *runs
    c7: *runs
    c8: *runs
    c9: *runs
