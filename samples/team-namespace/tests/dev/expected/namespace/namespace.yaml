apiVersion: v1
kind: Namespace
metadata:
  name: team-default--checkout-dev
  labels:
    # Whoever may create a privileged pod has the whole node, and so every other team's pods.
    pod-security.kubernetes.io/enforce: baseline
    pod-security.kubernetes.io/warn: restricted
  annotations:
    samples.troth.dev/request: "default/checkout-dev"
---
apiVersion: v1
kind: ResourceQuota
metadata:
  name: team
  namespace: team-default--checkout-dev
spec:
  hard:
    requests.cpu: "2"
    requests.memory: 4Gi
    limits.memory: 4Gi
    requests.storage: 20Gi
    pods: "20"
---
# The quota refuses a container that states no resources, so these fill them in.
apiVersion: v1
kind: LimitRange
metadata:
  name: team
  namespace: team-default--checkout-dev
spec:
  limits:
    - type: Container
      defaultRequest: {cpu: 50m, memory: 64Mi}
      default: {memory: 128Mi}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: team-admin
  namespace: team-default--checkout-dev
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: admin}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "checkout-leads"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: team-edit
  namespace: team-default--checkout-dev
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "checkout-developers"}
