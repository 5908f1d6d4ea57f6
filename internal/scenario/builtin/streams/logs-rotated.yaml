name: logs-rotated
group: streams
description: A log goes on, whole and in order, after the kubelet has rotated it
maxLogSize: 10Mi
pod:
  containers:
    - name: main
      command:
        - sh
        - -c
        - |
          awk 'BEGIN { for (i = 1; i <= 2700; i++) printf "%-3999s\n", i }'
          line=2700
          while :; do seq $((line + 1)) $((line += 10)); sleep 1; done
delete:
  keep: 0.4
expect:
  containers:
    main: {exit: never}
  actions:
    - {container: main, logs: true, rotated: true, wantLines: 50, within: 2m}
