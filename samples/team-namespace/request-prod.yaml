apiVersion: samples.troth.dev/v1alpha1
kind: TeamNamespace
metadata:
  name: checkout-prod
  namespace: default
spec:
  size: medium
  environment: prod
  admins: [checkout-leads]
  viewers: [checkout-developers]
