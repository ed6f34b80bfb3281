apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/instance: storefront
    app.kubernetes.io/name: web-app
  name: storefront
  namespace: default
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/instance: storefront
      app.kubernetes.io/name: web-app
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: storefront
        app.kubernetes.io/name: web-app
    spec:
      containers:
      - env:
        - name: TZ
          value: UTC
        image: docker.io/nginxinc/nginx-unprivileged:1.29
        name: web
        ports:
        - containerPort: 8080
          name: http
        readinessProbe:
          tcpSocket:
            port: http
      topologySpreadConstraints:
      - labelSelector:
          matchLabels:
            app.kubernetes.io/instance: storefront
            app.kubernetes.io/name: web-app
        maxSkew: 1
        topologyKey: topology.kubernetes.io/zone
        whenUnsatisfiable: ScheduleAnyway
      - labelSelector:
          matchLabels:
            app.kubernetes.io/instance: storefront
            app.kubernetes.io/name: web-app
        maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
