name: exec-stdin
group: streams
description: An exec reads its input to the end, and then ends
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
    - {container: main, exec: [cat], stdinLines: 20000, wantLines: 20000}
