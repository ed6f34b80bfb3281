apiVersion: samples.troth.dev/v1alpha1
kind: PostgreSQL
metadata:
  name: orders
spec:
  size: huge
