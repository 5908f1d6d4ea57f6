name: exec-tty
group: streams
description: An exec with a TTY has a terminal, and reads what is typed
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
    - container: main
      exec: [sh, -c, 'read -r line; [ -t 0 ] && [ -t 1 ] && echo "a terminal got $line"']
      tty: true
      stdin: "hello\n"
      want: a terminal got hello
