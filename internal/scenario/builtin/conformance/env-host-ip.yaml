name: env-host-ip
group: conformance
description: The environment gives the host IP
upstream: Downward API should provide host IP as an env var
pod:
  containers:
    - name: main
      command:
        - sh
        - -c
        - |
          seen="$HOST_IP"
          printf %s "$seen" >/dev/termination-log
          exit $((20 + 0x$(printf %s "$seen" | md5sum | cut -c1-4) % 100))
      env:
        - {name: HOST_IP, valueFrom: {fieldRef: {fieldPath: status.hostIP}}}
delete:
  keep: 0.4
expect:
  phase: Failed
  containers:
    main:
      report: $(hostIP)
