name: child-left-behind
group: failures
description: A container that fails in a shared PID namespace is reported, though its child goes on writing
pod:
  shareProcessNamespace: true
  containers:
    - name: main
      # kata-agent ends the output by itself after half a second of silence.
      command: [sh, -c, "while :; do echo alive; sleep 0.1; done & sleep 2; exit 41"]
delete:
  keep: 0.4
expect:
  phase: Failed
  containers:
    main: {exit: 41}
  knownIssue: Kata's shims wait for the end of the output before they wait for the process (https://github.com/kata-containers/kata-containers/issues/3913)
