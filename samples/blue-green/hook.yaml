apiVersion: v1
kind: Namespace
metadata:
  name: blue-green
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: blue-green-hook
  namespace: blue-green
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: blue-green-hook
  template:
    metadata:
      labels:
        app.kubernetes.io/name: blue-green-hook
    spec:
      automountServiceAccountToken: false
      containers:
        - name: hook
          image: troth.local/blue-green-hook:dev
          imagePullPolicy: IfNotPresent
          args: [--listen, ":8090"]
          ports:
            - name: http
              containerPort: 8090
          readinessProbe:
            periodSeconds: 2
            tcpSocket:
              port: http
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
            seccompProfile:
              type: RuntimeDefault
---
apiVersion: v1
kind: Service
metadata:
  name: blue-green-hook
  namespace: blue-green
spec:
  selector:
    app.kubernetes.io/name: blue-green-hook
  ports:
    - port: 80
      targetPort: http
