apiVersion: v1
kind: Namespace
metadata:
  name: team-default--checkout-prod
  labels:
    # Whoever may create a privileged pod has the whole node, and so every other team's pods.
    pod-security.kubernetes.io/enforce: baseline
    pod-security.kubernetes.io/warn: restricted
  annotations:
    samples.troth.dev/request: "default/checkout-prod"
---
apiVersion: v1
kind: ResourceQuota
metadata:
  name: team
  namespace: team-default--checkout-prod
spec:
  hard:
    requests.cpu: "8"
    requests.memory: 16Gi
    limits.memory: 16Gi
    requests.storage: 100Gi
    pods: "100"
---
# The quota refuses a container that states no resources, so these fill them in.
apiVersion: v1
kind: LimitRange
metadata:
  name: team
  namespace: team-default--checkout-prod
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
  namespace: team-default--checkout-prod
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: admin}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "checkout-leads"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: team-view
  namespace: team-default--checkout-prod
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "checkout-developers"}
