apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  labels:
    app.kubernetes.io/instance: storefront
    app.kubernetes.io/name: web-app
  name: storefront
  namespace: default
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/instance: storefront
      app.kubernetes.io/name: web-app
