apiVersion: samples.troth.dev/v1alpha1
kind: BlueGreen
metadata:
  name: checkout
  namespace: default
spec:
  image: docker.io/nginxinc/nginx-unprivileged:1.28
