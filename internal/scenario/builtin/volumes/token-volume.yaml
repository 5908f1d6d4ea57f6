name: token-volume
group: volumes
description: A projected token can be read, and is this pod's own
pod:
  containers:
    - name: main
      command:
        - sh
        - -c
        - |
          claims=$(cut -d . -f 2 /identity/token | tr _- /+)
          while [ $((${#claims} % 4)) != 0 ]; do claims=$claims=; done
          want="$POD_UID in 3 parts"
          seen="$(echo "$claims" | base64 -d | grep -o "$POD_UID") in $(awk -F . '{ print NF }' /identity/token) parts"
          [ "$seen" = "$want" ] && exit 0
          echo "expected $want, saw $seen" >/dev/termination-log
          exit 70
      env:
        - {name: POD_UID, valueFrom: {fieldRef: {fieldPath: metadata.uid}}}
      volumeMounts:
        - {name: identity, mountPath: /identity}
  volumes:
    - name: identity
      projected:
        sources:
          # No API server takes a token of this audience.
          - serviceAccountToken: {path: token, audience: podchurn, expirationSeconds: 600}
delete:
  keep: 0.4
expect:
  phase: Succeeded
  containers:
    main: {exit: 0, exitOnFailedCheck: 70}
