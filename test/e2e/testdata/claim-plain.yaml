apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: Pod
metadata: {name: app}
spec:
  terminationGracePeriodSeconds: 1
  volumes: [{name: d, persistentVolumeClaim: {claimName: data}}]
  containers:
  - {name: main, image: IMAGE, command: [sh, -c, 'echo overwritten > /d/data; sleep 999'], volumeMounts: [{name: d, mountPath: /d}]}
