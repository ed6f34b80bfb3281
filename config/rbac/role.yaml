---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: troth-manager
rules:
- apiGroups:
  - ""
  resources:
  - configmaps
  verbs:
  - delete
  - list
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - namespaces
  verbs:
  - create
  - delete
  - get
  - list
- apiGroups:
  - ""
  resources:
  - pods
  - serviceaccounts
  verbs:
  - create
  - delete
  - get
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - admissionregistration.k8s.io
  resourceNames:
  - troth
  resources:
  - mutatingwebhookconfigurations
  - validatingwebhookconfigurations
  verbs:
  - get
  - list
  - patch
  - watch
- apiGroups:
  - apiextensions.k8s.io
  resources:
  - customresourcedefinitions
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - update
  - watch
- apiGroups:
  - apiextensions.k8s.io
  resources:
  - customresourcedefinitions/status
  verbs:
  - patch
- apiGroups:
  - authentication.k8s.io
  resources:
  - tokenreviews
  verbs:
  - create
- apiGroups:
  - authorization.k8s.io
  resources:
  - subjectaccessreviews
  verbs:
  - create
- apiGroups:
  - batch
  resources:
  - jobs
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - troth-agent
  resources:
  - leases
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - events.k8s.io
  resources:
  - events
  verbs:
  - create
  - patch
- apiGroups:
  - platform.kratix.io
  resources:
  - bucketstatestores
  - gitstatestores
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - platform.kratix.io
  resources:
  - bucketstatestores/status
  - destinations/status
  - dryruns/status
  - gitstatestores/status
  - promisereleases/status
  - promiserevisions/status
  - promises/status
  - resourcebindings/status
  - workplacements/status
  - works/status
  verbs:
  - patch
- apiGroups:
  - platform.kratix.io
  resources:
  - destinations
  verbs:
  - get
  - list
  - patch
  - watch
- apiGroups:
  - platform.kratix.io
  resources:
  - dryruns
  - promiserevisions
  - promises
  - resourcebindings
  - workplacements
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - platform.kratix.io
  resources:
  - dryruns/finalizers
  - promisereleases/finalizers
  - promises/finalizers
  - works/finalizers
  verbs:
  - update
- apiGroups:
  - platform.kratix.io
  resources:
  - healthrecords
  - promisereleases
  verbs:
  - list
  - patch
  - watch
- apiGroups:
  - platform.kratix.io
  resources:
  - works
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - update
  - watch
- apiGroups:
  - platform.troth.dev
  resources:
  - approvals
  verbs:
  - delete
  - list
  - watch
- apiGroups:
  - platform.troth.dev
  resources:
  - chunks
  verbs:
  - create
  - delete
  - get
  - list
- apiGroups:
  - platform.troth.dev
  resources:
  - placementreports
  verbs:
  - delete
  - get
  - list
  - watch
- apiGroups:
  - rbac.authorization.k8s.io
  resources:
  - clusterrolebindings
  - rolebindings
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - rbac.authorization.k8s.io
  resources:
  - clusterroles
  - roles
  verbs:
  - bind
  - create
  - delete
  - escalate
  - get
  - list
  - patch
  - watch
