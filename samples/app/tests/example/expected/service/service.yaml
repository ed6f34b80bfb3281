apiVersion: v1
kind: Service
metadata:
  name: app-shop-5be479caf0c0
  namespace: apps
spec:
  selector:
    app.kubernetes.io/instance: app-shop-5be479caf0c0
  ports:
    - name: http
      port: 80
      targetPort: http
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: app-shop-5be479caf0c0
  namespace: apps
spec:
  selector:
    matchLabels:
      app.kubernetes.io/instance: app-shop-5be479caf0c0
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: app-shop-5be479caf0c0
    spec:
      automountServiceAccountToken: false
      containers:
        - name: service
          image: "docker.io/library/adminer:5"
          ports:
            - name: http
              containerPort: 8080
          env:
            - name: PGHOST
              value: "orders.postgresql.svc"
            - name: PGPORT
              value: "5432"
          readinessProbe:
            tcpSocket:
              port: http
