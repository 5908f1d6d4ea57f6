name: exits-always
group: conformance
description: Under restartPolicy Always, a container fails, succeeds and then stays up
upstream: Container Runtime blackbox test when starting a container that exits should run with the expected status
pod:
  restartPolicy: Always
  containers:
    - name: main
      command:
        - sh
        - -c
        - |
          echo >>/state/runs
          case $(wc -l </state/runs) in 1) exit 41 ;; 2) exit 0 ;; esac
          sleep 2147483647
      volumeMounts:
        - {name: state, mountPath: /state}
  volumes:
    - name: state
      emptyDir: {}
delete:
  keep: 0.4
expect:
  phase: Running
  containers:
    main:
      exit: [41, 0]
      restarts: {min: 2, max: 2}
      ready: {becomes: true}
