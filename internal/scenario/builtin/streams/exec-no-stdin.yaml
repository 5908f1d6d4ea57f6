name: exec-no-stdin
group: streams
description: An exec that is sent no input reads EOF at once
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
    - {container: main, exec: [sh, -c, 'echo "read $(wc -c) bytes"'], want: read 0 bytes}
  knownIssue: Kata never closes the input of an exec that has none (https://github.com/kata-containers/kata-containers/issues/11747)
