apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    controller-uid: 26e92070-d71f-1ddd-71fe-fb2c54f5c385
  name: checkout-blue
  namespace: default
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/instance: checkout
      samples.troth.dev/colour: blue
  strategy: {}
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: checkout
        samples.troth.dev/colour: blue
    spec:
      containers:
      - image: docker.io/nginxinc/nginx-unprivileged:1.28
        lifecycle:
          preStop:
            sleep:
              seconds: 5
        name: web
        ports:
        - containerPort: 8080
          name: http
        readinessProbe:
          periodSeconds: 2
          tcpSocket:
            port: http
        resources: {}
