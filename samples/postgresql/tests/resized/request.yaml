apiVersion: samples.troth.dev/v1alpha1
kind: PostgreSQL
metadata:
  name: orders-dev
spec:
  size: large
status:
  storage: 1Gi
