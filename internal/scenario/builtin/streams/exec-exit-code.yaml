name: exec-exit-code
group: streams
description: An exec gives its exit code, and what it wrote to standard error
pod:
  containers:
    - name: main
      command: [sleep, "2147483647"]
delete:
  keep: 0.4
expect:
  containers:
    main: {exit: never}
  actions:
    - {container: main, exec: [sh, -c, "echo leaving >&2; exit 42"], exit: 42, want: leaving}
