name: subpath
group: volumes
description: A folder of an emptyDir and a file of a ConfigMap are mounted by subPath
configMaps:
  settings: {colour: blue}
pod:
  initContainers:
    - name: writer
      command: [sh, -c, "mkdir -p /scratch/inner && echo inside >/scratch/inner/file && echo outside >/scratch/file"]
      volumeMounts:
        - {name: scratch, mountPath: /scratch}
  containers:
    - name: main
      command:
        - sh
        - -c
        - |
          want="inside blue"
          seen="$(cat /part/file) $(cat /etc/colour)"
          [ "$seen" = "$want" ] && exit 0
          echo "expected $want, saw $seen" >/dev/termination-log
          exit 70
      volumeMounts:
        - {name: scratch, mountPath: /part, subPath: inner}
        - {name: settings, mountPath: /etc/colour, subPath: colour}
  volumes:
    - name: scratch
      emptyDir: {}
    - name: settings
      configMap: {name: settings}
delete:
  keep: 0.4
expect:
  phase: Succeeded
  containers:
    main: {exit: 0, exitOnFailedCheck: 70}
    writer: {exit: 0}
  knownIssue: Kata lists subPath among its limitations (https://github.com/kata-containers/kata-containers/issues/10487)
