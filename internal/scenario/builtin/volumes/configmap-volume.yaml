name: configmap-volume
group: volumes
description: A ConfigMap's files have their contents, behind the kubelet's symbolic links
configMaps:
  settings: {colour: blue, size: large}
pod:
  containers:
    - name: main
      command:
        - sh
        - -c
        - |
          want="blue large blue ..data/colour"
          seen="$(cat /settings/colour) $(cat /settings/deep/size) $(cat /settings/..data/colour) $(readlink /settings/colour)"
          [ "$seen" = "$want" ] && exit 0
          echo "expected $want, saw $seen" >/dev/termination-log
          exit 70
      volumeMounts:
        - {name: settings, mountPath: /settings}
  volumes:
    - name: settings
      configMap:
        name: settings
        items: [{key: colour, path: colour}, {key: size, path: deep/size}]
delete:
  keep: 0.4
expect:
  phase: Succeeded
  containers:
    main: {exit: 0, exitOnFailedCheck: 70}
