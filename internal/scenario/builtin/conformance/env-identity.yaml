name: env-identity
group: conformance
description: The environment gives the pod's name, namespace and IP
upstream: Downward API should provide pod name, namespace and IP address as env vars
pod:
  containers:
    - name: main
      command:
        - sh
        - -c
        - |
          seen="$POD_NAME $POD_NAMESPACE $POD_IP"
          printf %s "$seen" >/dev/termination-log
          exit $((20 + 0x$(printf %s "$seen" | md5sum | cut -c1-4) % 100))
      env:
        - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
        - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
delete:
  keep: 0.4
expect:
  phase: Failed
  containers:
    main:
      report: $(name) $(namespace) $(podIP)
