# A job as its team ships it. The test puts its image in.
apiVersion: v1
kind: Namespace
metadata: {name: billing}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: invoicer, namespace: billing}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: invoicer-admin}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, name: invoicer, namespace: billing}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: invoice-settings, namespace: billing, labels: {app: invoices}}
data: {currency: EUR}
---
apiVersion: v1
kind: Secret
metadata: {name: invoice-keys, namespace: billing}
stringData: {password: plain-s3cret-value}
data: {token: ZW5jb2RlZC1zM2NyZXQtdmFsdWU=}
---
apiVersion: batch/v1
kind: Job
metadata: {name: invoices, namespace: billing}
spec:
  template:
    spec:
      serviceAccountName: invoicer
      restartPolicy: Never
      terminationGracePeriodSeconds: 1
      containers:
        - name: main
          image: IMAGE
          # It tells its secrets in every way that it can, one of them spelt backwards.
          command:
            - sh
            - -c
            - |
              [ "$currency $PASSWORD" = "EUR plain-s3cret-value" ] && [ -s /keys/token ] || exit 70
              { env; cat /keys/token; echo "$PASSWORD" | rev; } | tee /dev/termination-log
              sleep 2
              exit 3
          env:
            - {name: API_KEY, value: literal-s3cret-value}
            - {name: PIN, value: "s3cr"}
            - {name: PASSWORD, valueFrom: {secretKeyRef: {name: invoice-keys, key: password}}}
          envFrom: [{configMapRef: {name: invoice-settings}}]
          readinessProbe:
            exec: {command: [sh, -c, 'echo "$PASSWORD" | rev; echo $PIN; exit 1']}
            periodSeconds: 1
          volumeMounts: [{name: keys, mountPath: /keys}]
      volumes:
        - {name: keys, secret: {secretName: invoice-keys}}
