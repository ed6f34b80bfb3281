apiVersion: v1
kind: Service
metadata:
  name: pg-orders-prod-18ca53e89bee
  namespace: postgresql
  labels:
    app.kubernetes.io/name: postgresql
    app.kubernetes.io/instance: pg-orders-prod-18ca53e89bee
  annotations:
    samples.troth.dev/request: "default/orders-prod"
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/instance: pg-orders-prod-18ca53e89bee
  ports:
    - name: postgresql
      port: 5432
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: pg-orders-prod-18ca53e89bee
  namespace: postgresql
  labels:
    app.kubernetes.io/name: postgresql
    app.kubernetes.io/instance: pg-orders-prod-18ca53e89bee
  annotations:
    samples.troth.dev/request: "default/orders-prod"
spec:
  # There is no replica to fail over to, so a stricter budget would only block drains for ever.
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/instance: pg-orders-prod-18ca53e89bee
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: pg-orders-prod-18ca53e89bee
  namespace: postgresql
  labels:
    app.kubernetes.io/name: postgresql
    app.kubernetes.io/instance: pg-orders-prod-18ca53e89bee
  annotations:
    samples.troth.dev/request: "default/orders-prod"
spec:
  replicas: 1
  serviceName: pg-orders-prod-18ca53e89bee
  persistentVolumeClaimRetentionPolicy:
    whenDeleted: Retain
    whenScaled: Retain
  selector:
    matchLabels:
      app.kubernetes.io/instance: pg-orders-prod-18ca53e89bee
  template:
    metadata:
      labels:
        app.kubernetes.io/name: postgresql
        app.kubernetes.io/instance: pg-orders-prod-18ca53e89bee
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        runAsGroup: 999
        fsGroup: 999
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      initContainers:
        # The password is made once and lives with the data, so it is never in the state store.
        - name: password
          image: "docker.io/library/postgres:17"
          command: [sh, -ec]
          args:
            - |
              test -s "$PASSWORD_FILE" && exit
              umask 077
              head -c 24 /dev/urandom | base64 | tr '+/' '_.' >"$PASSWORD_FILE.new"
              test -s "$PASSWORD_FILE.new"
              mv "$PASSWORD_FILE.new" "$PASSWORD_FILE"
          env:
            - {name: PASSWORD_FILE, value: /var/lib/postgresql/data/password}
          resources:
            requests: {cpu: 10m, memory: 32Mi}
            limits: {memory: 32Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: data, mountPath: /var/lib/postgresql/data}
      containers:
        - name: postgresql
          image: "docker.io/library/postgres:17"
          env:
            - {name: POSTGRES_PASSWORD_FILE, value: /var/lib/postgresql/data/password}
            - {name: PGDATA, value: /var/lib/postgresql/data/pgdata}
          ports:
            - {name: postgresql, containerPort: 5432}
          # Over TCP, because the server that sets up a new database listens only on a socket.
          readinessProbe:
            exec:
              command: [pg_isready, --host=127.0.0.1, --username=postgres]
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: {cpu: "500m", memory: 1Gi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: data, mountPath: /var/lib/postgresql/data}
            - {name: scratch, mountPath: /var/run/postgresql, subPath: run}
            - {name: scratch, mountPath: /tmp, subPath: tmp}
            - {name: shared-memory, mountPath: /dev/shm}
      volumes:
        - {name: scratch, emptyDir: {}}
        - {name: shared-memory, emptyDir: {medium: Memory}}
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: "10Gi"
