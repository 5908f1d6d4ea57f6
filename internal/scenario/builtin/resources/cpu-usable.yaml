name: cpu-usable
group: resources
description: A container with a limit of two CPUs can run on two
minCPUs: 2
pod:
  containers:
    - name: main
      command:
        - sh
        - -c
        - |
          # A CPU that is plugged into a VM takes a moment to come online.
          for try in $(seq 30); do
            [ "$(nproc)" -ge 2 ] && exit 0
            sleep 1
          done
          echo "expected 2 CPUs or more, saw $(nproc)" >/dev/termination-log
          exit 70
      resources:
        requests: {cpu: 5m, memory: 32Mi}
        limits: {cpu: "2", memory: 256Mi}
delete:
  keep: 0.4
expect:
  phase: Succeeded
  containers:
    main: {exit: 0, exitOnFailedCheck: 70}
