apiVersion: v1
kind: ServiceAccount
metadata:
  name: kratix-platform-controller-manager
  namespace: kratix-platform-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: troth-manager
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: troth-manager
subjects:
  - kind: ServiceAccount
    name: kratix-platform-controller-manager
    namespace: kratix-platform-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: troth-manager
  namespace: kratix-platform-system
rules:
  # Leader election.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [troth-manager]
    verbs: [get, update]
  # The settings.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [kratix]
    verbs: [get]
  # The address that pipelines' pods upload to.
  - apiGroups: [""]
    resources: [services]
    resourceNames: [troth-manager]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: troth-manager
  namespace: kratix-platform-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: troth-manager
subjects:
  - kind: ServiceAccount
    name: kratix-platform-controller-manager
    namespace: kratix-platform-system
