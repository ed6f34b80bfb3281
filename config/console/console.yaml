# troth install --console applies these, with the image, the sign-in's arguments and the Secret troth-console.
# The pods have no token: every call to the API server is made with that of a signed-in user.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: troth-console
  namespace: kratix-platform-system
  labels:
    app.kubernetes.io/name: troth-console
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: troth-console
  template:
    metadata:
      labels:
        app.kubernetes.io/name: troth-console
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: console
          image: troth.local/troth:dev
          imagePullPolicy: IfNotPresent
          command:
            - troth
            - console
            - --listen=:8484
            - --in-cluster-ca-file=/etc/troth/cluster/ca.crt
            - --session-key-file=/etc/troth/console/sessionKey
            - --oidc-client-secret-file=/etc/troth/console/clientSecret
            - --oidc-ca-file=/etc/troth/console/ca.crt
          env:
            - {name: GOMEMLIMIT, value: 768MiB}
          ports:
            - {name: http, containerPort: 8484}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
          resources:
            requests: {cpu: 20m, memory: 64Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: cluster, mountPath: /etc/troth/cluster, readOnly: true}
            - {name: console, mountPath: /etc/troth/console, readOnly: true}
      volumes:
        - name: cluster
          configMap: {name: kube-root-ca.crt}
        - name: console
          secret: {secretName: troth-console}
---
apiVersion: v1
kind: Service
metadata:
  name: troth-console
  namespace: kratix-platform-system
  labels:
    app.kubernetes.io/name: troth-console
spec:
  selector:
    app.kubernetes.io/name: troth-console
  ports:
    - {name: http, port: 80, targetPort: http}
