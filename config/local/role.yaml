# What only a manager outside a cluster needs, such as the sandbox's. No installation includes it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: troth-manager-local
rules:
  # The local executor does a kubelet's work: it reads what containers refer to, and asks for their tokens.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get]
  - apiGroups: [""]
    resources: [serviceaccounts/token]
    verbs: [create]
  # For --admission-by-url. A server-side apply can create an object under a rule that names it.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [troth]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: troth-manager-local
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: troth-manager-local
subjects:
  - kind: ServiceAccount
    name: kratix-platform-controller-manager
    namespace: kratix-platform-system
