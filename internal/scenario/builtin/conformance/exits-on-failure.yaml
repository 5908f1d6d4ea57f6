name: exits-on-failure
group: conformance
description: Under restartPolicy OnFailure, a container fails and then succeeds
upstream: Container Runtime blackbox test when starting a container that exits should run with the expected status
pod:
  restartPolicy: OnFailure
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
  phase: Succeeded
  containers:
    main:
      exit: [41, 0]
      restarts: {min: 1, max: 1}
