apiVersion: samples.troth.dev/v1alpha1
kind: TeamNamespace
metadata:
  name: checkout-dev
  namespace: default
spec:
  environment: dev
  admins: [checkout-leads]
  editors: [checkout-developers]
