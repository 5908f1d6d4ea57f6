name: exec-then-delete
group: lifecycle
description: A pod that was exec-ed into still terminates when it is deleted
pod:
  containers:
    - name: main
      command: [sleep, "2147483647"]
expect:
  containers:
    main: {exit: never}
  actions:
    - {container: main, exec: [sh, -c, "echo $((6 * 7))"], want: "42"}
