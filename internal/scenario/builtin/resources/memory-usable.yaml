name: memory-usable
group: resources
description: A container can fill more memory than its request, within its limit
pod:
  containers:
    - name: main
      # The rest of the limit is for a guest's kernel, which Kata's runtime-rs takes out of it.
      command:
        - sh
        - -c
        - |
          want="1+0 records in"
          seen="$(dd if=/dev/zero of=/dev/null bs=300M count=1 iflag=fullblock 2>&1 | head -n 1)"
          [ "$seen" = "$want" ] && exit 0
          echo "expected $want, saw $seen" >/dev/termination-log
          exit 70
      resources:
        requests: {cpu: 5m, memory: 256Mi}
        limits: {cpu: "1", memory: 512Mi}
delete:
  keep: 0.4
expect:
  phase: Succeeded
  containers:
    main: {exit: 0, exitOnFailedCheck: 70}
