apiVersion: v1
kind: Service
metadata:
  name: cache-6e87cbcc66f8
  namespace: caches
spec:
  selector:
    app.kubernetes.io/instance: cache-6e87cbcc66f8
  ports:
    - name: memcached
      port: 11211
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cache-6e87cbcc66f8
  namespace: caches
  annotations:
    samples.troth.dev/request: "default/sessions"
spec:
  selector:
    matchLabels:
      app.kubernetes.io/instance: cache-6e87cbcc66f8
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: cache-6e87cbcc66f8
    spec:
      automountServiceAccountToken: false
      containers:
        - name: memcached
          image: docker.io/library/memcached:1.6
          args: ["--memory-limit=128"]
          resources:
            limits:
              memory: 160Mi
          readinessProbe:
            tcpSocket:
              port: 11211
