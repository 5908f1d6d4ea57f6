apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: podchurn-results, namespace: podchurn}
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 5Gi}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: podchurn-nightly, namespace: podchurn}
spec:
  schedule: 0 0 * * *
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      # A failed run is a result, not something to try again.
      backoffLimit: 0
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
                # After each soak, the page of all nights is in /results/trend.
                - --trend=/results
              env:
                - {name: ARTIFACTS, value: /results}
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
            - {name: results, persistentVolumeClaim: {claimName: podchurn-results}}
