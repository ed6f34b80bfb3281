apiVersion: v1
kind: Service
metadata:
  labels:
    controller-uid: 26e92070-d71f-1ddd-71fe-fb2c54f5c385
  name: checkout
  namespace: default
spec:
  ports:
  - name: http
    port: 80
    targetPort: http
  selector:
    app.kubernetes.io/instance: checkout
    samples.troth.dev/colour: blue
