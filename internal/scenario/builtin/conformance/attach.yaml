name: attach
group: conformance
description: Text sent to an attached stdin comes back, and then the pod terminates
upstream: Kubectl run --rm job should create a job from an image, then delete the job
pod:
  containers:
    - name: main
      stdin: true
      command: [sh, -c, 'while read -r line; do echo "got $line"; done; sleep 2147483647']
expect:
  containers:
    main: {exit: never}
  actions:
    - {container: main, attach: "abcd1234\n", want: got abcd1234}
