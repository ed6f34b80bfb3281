apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/instance: storefront
    app.kubernetes.io/name: web-app
  name: storefront
  namespace: default
spec:
  ports:
  - name: http
    port: 80
    targetPort: http
  selector:
    app.kubernetes.io/instance: storefront
    app.kubernetes.io/name: web-app
