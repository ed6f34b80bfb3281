apiVersion: samples.troth.dev/v1alpha1
kind: PostgreSQL
metadata:
  name: app-shop-5be479caf0c0
  namespace: "default"
  labels:
    kratix.io/component-of-promise-name: app
    kratix.io/component-of-resource-name: "shop"
    kratix.io/component-of-resource-namespace: "default"
    kratix.io/parent-resource-name: "shop"
spec:
  size: "small"
  environment: "dev"
