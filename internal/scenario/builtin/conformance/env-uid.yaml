name: env-uid
group: conformance
description: The environment gives the pod's UID
upstream: Downward API should provide pod UID as env vars
pod:
  containers:
    - name: main
      command:
        - sh
        - -c
        - |
          seen="$POD_UID"
          printf %s "$seen" >/dev/termination-log
          exit $((20 + 0x$(printf %s "$seen" | md5sum | cut -c1-4) % 100))
      env:
        - {name: POD_UID, valueFrom: {fieldRef: {fieldPath: metadata.uid}}}
delete:
  keep: 0.4
expect:
  phase: Failed
  containers:
    main:
      report: $(uid)
