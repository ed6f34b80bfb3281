apiVersion: samples.troth.dev/v1alpha1
kind: PostgreSQL
metadata:
  name: orders-prod
  namespace: default
spec:
  size: medium
  environment: prod
