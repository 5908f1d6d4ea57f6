apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: podchurn-shards, namespace: podchurn}
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 5Gi}
---
apiVersion: batch/v1
kind: Job
metadata: {name: podchurn-sharded, namespace: podchurn}
spec:
  completionMode: Indexed
  # Keep these two equal to --shard.
  completions: 2
  parallelism: 2
  # A shard that fails is not tried again, and does not stop the others.
  backoffLimitPerIndex: 0
  template:
    spec:
      serviceAccountName: podchurn
      restartPolicy: Never
      enableServiceLinks: false
      # Time to remove the run's pods after a SIGTERM.
      terminationGracePeriodSeconds: 120
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: podchurn
          image: podchurn
          args:
            - --config=/etc/podchurn/podchurn.yaml
            - --namespace=podchurn-load
            - --shard=2
          env:
            - {name: ARTIFACTS, value: /results}
            - name: PODCHURN_RUN_ID
              valueFrom:
                fieldRef: {fieldPath: "metadata.labels['batch.kubernetes.io/controller-uid']"}
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            requests: {cpu: 100m, memory: 64Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/podchurn}
            - {name: results, mountPath: /results}
      volumes:
        - {name: config, configMap: {name: podchurn}}
        - {name: results, persistentVolumeClaim: {claimName: podchurn-shards}}
