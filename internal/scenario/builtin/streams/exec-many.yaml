name: exec-many
group: streams
description: Twenty execs at once each get all of their own output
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
    # The pause makes them overlap.
    - {container: main, exec: [sh, -c, "seq 250; sleep 2; seq 251 500"], copies: 20, wantLines: 500}
