apiVersion: samples.troth.dev/v1alpha1
kind: WebApp
metadata:
  name: storefront
  namespace: default
spec:
  image: docker.io/nginxinc/nginx-unprivileged:1.29
  host: storefront.example.com
  env:
    TZ: UTC
