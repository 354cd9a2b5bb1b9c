---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: reference-operator
rules:
- apiGroups:
  - ""
  resources:
  - configmaps
  - persistentvolumeclaims
  verbs:
  - create
  - delete
  - get
  - list
  - update
  - watch
- apiGroups:
  - ""
  resources:
  - pods
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - update
  - watch
- apiGroups:
  - ""
  resources:
  - pods/resize
  verbs:
  - update
- apiGroups:
  - db.reconciletrace.example
  resources:
  - componentdefinitions
  - opsrequests
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - db.reconciletrace.example
  resources:
  - componentversions
  - instancesets
  verbs:
  - get
  - list
  - patch
  - update
  - watch
- apiGroups:
  - db.reconciletrace.example
  resources:
  - instances
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - update
  - watch
- apiGroups:
  - db.reconciletrace.example
  resources:
  - instances/finalizers
  - instances/status
  - instancesets/finalizers
  - instancesets/status
  - opsrequests/status
  verbs:
  - update
- apiGroups:
  - events.k8s.io
  resources:
  - events
  verbs:
  - create
  - patch
