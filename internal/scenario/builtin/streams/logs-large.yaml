name: logs-large
group: streams
description: 10 MB of log arrive whole
# The log is just under the kubelet's default size, with the runtime's 40 bytes a line. Only the newest file can be read.
minLogSize: 10Mi
pod:
  containers:
    - name: main
      command:
        - sh
        - -c
        - |
          awk 'BEGIN { for (i = 1; i <= 2500; i++) printf "%-3999s\n", i }'
          exec sleep 2147483647
delete:
  keep: 0.4
expect:
  containers:
    main: {exit: never}
  actions:
    - {container: main, logs: true, wantLines: 2500, wantBytes: 10000000, within: 1m}
