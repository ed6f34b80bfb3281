apiVersion: samples.troth.dev/v1alpha1
kind: WebApp
metadata:
  name: storefront
spec:
  image: docker.io/nginxinc/nginx-unprivileged:1.29
  replicas: 1
