name: configmap-update
group: volumes
description: A new entry of a ConfigMap reaches the running container, and so does a change to it
configMaps:
  news: {readme: each pod gets an entry of its own name}
pod:
  containers:
    - name: main
      command: [sleep, "2147483647"]
      volumeMounts:
        - {name: news, mountPath: /news}
  volumes:
    - name: news
      configMap: {name: news}
delete:
  keep: 0.4
expect:
  containers:
    main: {exit: never}
  actions:
    # A kubelet that is not prompted syncs a pod every 60 to 90 s.
    - update: {configMap: news, text: first edition}
    - {container: main, exec: [cat, /news/$(name)], want: first edition, within: 2m}
    - update: {configMap: news, text: second edition}
    - {container: main, exec: [cat, /news/$(name)], want: second edition, within: 2m}
