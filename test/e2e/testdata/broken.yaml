# Each of these pods breaks one kind of expectation on purpose.
- name: wrong-exit
  pod: {containers: [{name: main, command: [sh, -c, exit 46]}]}
  expect: {phase: Failed, containers: {main: {exit: 41}}}
- name: wrong-phase
  pod: {containers: [{name: main, command: ["true"]}]}
  expect: {phase: Failed}
- name: wrong-reason
  pod: {containers: [{name: main, command: [sh, -c, exit 137]}]}
  expect: {containers: {main: {exit: 137, reason: OOMKilled}}}
- name: never-evicted
  pod: &sleeper {containers: [{name: main, command: &sleep [sleep, "3600"]}]}
  expect: {phase: Failed, reason: Evicted, within: 15s}
- name: extra-restart
  pod: &crasher {restartPolicy: Always, containers: [{name: main, command: [sh, -c, sleep 1; exit 41]}]}
  expect: {observe: 1m, containers: {main: {restarts: {max: 0}}}}
- name: missing-restart
  pod: *sleeper
  expect: {within: 15s, containers: {main: {restarts: {min: 1}}}}
- name: early-restart
  pod: *crasher
  expect: {containers: {main: {restarts: {min: 1, notBefore: 30s}}}}
- name: ready-too-early
  pod: *sleeper
  expect: {containers: {main: {ready: {notBefore: 30s}}}}
- name: never-gets-ready
  pod: &unready {containers: [{name: main, command: *sleep, readinessProbe: {tcpSocket: {port: 1}, periodSeconds: 1}}]}
  expect: {within: 15s, containers: {main: {ready: {becomes: true}}}}
- name: wrongly-ready
  pod: *sleeper
  expect: {observe: 1m, containers: {main: {ready: {never: true}}}}
- name: ready-through-shutdown
  pod: &stubborn
    terminationGracePeriodSeconds: 15
    containers: [{name: main, command: *sleep, readinessProbe: {exec: {command: ["true"]}, periodSeconds: 2, timeoutSeconds: 10}}]
  expect: {containers: {main: {ready: {dropsOnShutdown: true}}}}
- name: no-handler
  pod: *stubborn
  expect: {containers: {main: {exit: never, exitOnTerm: 42, ready: {becomes: true}}}}
- name: slow-to-go
  pod: *stubborn
  expect: {goneWithin: 12s}
- name: own-check-fails
  pod: {containers: [{name: main, command: [sh, -c, "echo expected a, saw b >/dev/termination-log; exit 70"]}]}
  expect: {containers: {main: {exit: 0, exitOnFailedCheck: 70}}}
- name: wrong-report
  pod: {containers: [{name: main, command: [sh, -c, "printf nonsense >/dev/termination-log; exit 20"]}]}
  expect: {containers: {main: {report: $(uid)}}}
- name: wrong-report-no-message
  pod: {containers: [{name: main, command: [sh, -c, exit 20]}]}
  expect: {containers: {main: {report: hello}}}
- name: missing-event
  pod: *sleeper
  expect: {within: 15s, events: [ProbeWarning]}
- name: forbidden-event
  pod: *unready
  expect: {observe: 1m, noEvents: [Unhealthy]}
- name: wrong-exec
  pod: *sleeper
  expect: {actions: [{container: main, exec: [echo, "no"], want: "yes"}]}
- name: wrong-attach
  pod: {containers: [{name: main, stdin: true, command: [sh, -c, "read -r line; echo no; sleep 3600"]}]}
  expect: {actions: [{container: main, attach: "hello\n", want: "yes"}]}
- name: wrong-get
  pod: *sleeper
  expect: {actions: [{get: 8080/, want: "yes"}]}
