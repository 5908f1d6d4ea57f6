apiVersion: v1
kind: ServiceAccount
metadata: {name: podchurn, namespace: podchurn}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: podchurn, namespace: podchurn-load}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [create, delete, list, watch]}
  # A sign of life while the run drains, so that "cleanup --all" spares it.
  - {apiGroups: [""], resources: [pods], verbs: [patch]}
  # The canary's answer, where Kata loses its termination message.
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
  - {apiGroups: [""], resources: [events], verbs: [list, watch]}
  - {apiGroups: [""], resources: [resourcequotas], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: podchurn, namespace: podchurn-load}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: podchurn}
subjects:
  - {kind: ServiceAccount, name: podchurn, namespace: podchurn}
---
# --node-checks also needs "get" on nodes/proxy. That reaches far beyond metrics, so it is left out.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: podchurn}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
  - {apiGroups: [node.k8s.io], resources: [runtimeclasses], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: podchurn}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: podchurn}
subjects:
  - {kind: ServiceAccount, name: podchurn, namespace: podchurn}
