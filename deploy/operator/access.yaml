apiVersion: v1
kind: ServiceAccount
metadata:
  name: operator
---
# The ClusterRole is generated from the reconcilers' markers. Tracing needs nothing more.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: reference-operator
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: reference-operator}
subjects:
  - {kind: ServiceAccount, name: operator}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: leader-election
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: leader-election
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: leader-election}
subjects:
  - {kind: ServiceAccount, name: operator}
