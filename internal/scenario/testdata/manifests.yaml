apiVersion: v1
kind: Service
metadata: {name: web}
spec: {selector: {app: web}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 3
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}, creationTimestamp: null}
    spec: {containers: [{name: app, image: "app:1"}]}
---
apiVersion: batch/v1
kind: Job
metadata: {name: web}
spec:
  template:
    spec: {restartPolicy: Never, containers: [{name: app, image: "app:1"}]}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  volumeClaimTemplates: [{metadata: {name: data}}]
  template:
    spec: {containers: [{name: app, image: "app:1", volumeMounts: [{name: data, mountPath: /data}]}]}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent}
spec:
  template:
    spec: {containers: [{name: app, image: "app:1"}]}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: nightly.report}
spec:
  schedule: "@daily"
  jobTemplate:
    spec:
      template:
        spec: {restartPolicy: OnFailure, containers: [{name: app, image: "app:1"}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: web-5d9c-x2x
  namespace: shop
  uid: 909cab84-e942-4841-a9ee-3781fc2e873f
  resourceVersion: "6606"
  creationTimestamp: 2026-01-01T08:45:12Z
  labels: {app: web, pod-template-hash: 5d9c}
  finalizers: [example.com/keep]
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-5d9c, uid: "1", controller: true}]
  annotations:
    cni.projectcalico.org/podIP: 10.0.0.7/32
    io.katacontainers.config.hypervisor.default_memory: "512"
spec:
  nodeName: worker-2
  priority: 0
  runtimeClassName: kata
  overhead: {cpu: 250m}
  containers:
    - name: app
      image: app:1
      volumeMounts: [{name: kube-api-access-db4t6, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}]
  volumes:
    - {name: kube-api-access-db4t6, projected: {defaultMode: 0644}}
status:
  phase: Running
  aFieldOfALaterRelease: true
