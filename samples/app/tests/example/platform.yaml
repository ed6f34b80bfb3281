apiVersion: samples.troth.dev/v1alpha1
kind: PostgreSQL
metadata:
  name: app-shop-5be479caf0c0
  namespace: default
status:
  host: orders.postgresql.svc
  port: 5432
