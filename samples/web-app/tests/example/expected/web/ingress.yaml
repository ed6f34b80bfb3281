apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  labels:
    app.kubernetes.io/instance: storefront
    app.kubernetes.io/name: web-app
  name: storefront
  namespace: default
spec:
  rules:
  - host: storefront.example.com
    http:
      paths:
      - backend:
          service:
            name: storefront
            port:
              name: http
        path: /
        pathType: Prefix
