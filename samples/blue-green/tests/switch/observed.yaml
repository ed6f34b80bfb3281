apiVersion: apps/v1
kind: Deployment
metadata:
  name: checkout-blue
spec:
  template:
    spec:
      containers:
        - name: web
          image: docker.io/nginxinc/nginx-unprivileged:1.27
          ports: [{containerPort: 8080}]
