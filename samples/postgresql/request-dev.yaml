apiVersion: samples.troth.dev/v1alpha1
kind: PostgreSQL
metadata:
  name: orders-dev
  namespace: default
spec:
  size: small
  environment: dev
