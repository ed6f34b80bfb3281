apiVersion: samples.troth.dev/v1alpha1
kind: ProxySite
metadata:
  name: shop
spec:
  upstreams: ["203.0.113.7:8081"]
