# The nightly job with --node-agent. It may then start privileged pods, which is as good as root on every node.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../base
patches:
  - patch: |
      apiVersion: v1
      kind: Namespace
      metadata:
        name: podchurn-load
        labels:
          pod-security.kubernetes.io/enforce: privileged
  - target: {kind: Role, name: podchurn}
    # An exec over WebSockets is a get.
    patch: |
      - op: add
        path: /rules/-
        value: {apiGroups: [""], resources: [pods/exec], verbs: [create, get]}
  - target: {kind: CronJob, name: podchurn-nightly}
    patch: |
      - op: add
        path: /spec/jobTemplate/spec/template/spec/containers/0/args/-
        value: --node-agent
