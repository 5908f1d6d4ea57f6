name: exits-never
group: conformance
description: Under restartPolicy Never, a container fails once
upstream: Container Runtime blackbox test when starting a container that exits should run with the expected status
pod:
  restartPolicy: Never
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
  phase: Failed
  containers:
    main:
      exit: 41
      restarts: {max: 0}
