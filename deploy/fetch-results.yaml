# A pod from which kubectl cp can fetch the nightly job's results. It ends by itself after an hour.
apiVersion: v1
kind: Pod
metadata: {name: podchurn-results, namespace: podchurn}
spec:
  restartPolicy: Never
  automountServiceAccountToken: false
  terminationGracePeriodSeconds: 1
  securityContext:
    runAsNonRoot: true
    runAsUser: 65532
    seccompProfile: {type: RuntimeDefault}
  containers:
    - name: files
      image: registry.k8s.io/e2e-test-images/busybox:1.37.0-1
      command: [sleep, "3600"]
      securityContext:
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: results, mountPath: /results, readOnly: true}
  volumes:
    - {name: results, persistentVolumeClaim: {claimName: podchurn-results}}
