apiVersion: v1
kind: Service
metadata:
  name: storefront
spec:
  clusterIP: 10.96.0.7
