# Promise pipelines run here too, and their images may run as root, so the
# namespace does not enforce the restricted Pod Security level that the manager fits.
apiVersion: v1
kind: Namespace
metadata:
  name: kratix-platform-system
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: kratix-platform-controller-manager
  namespace: kratix-platform-system
  labels:
    control-plane: controller-manager
spec:
  replicas: 2
  # Scripts apply Promises once the Deployment is available, and the Service needs a moment to lead to a new pod.
  minReadySeconds: 3
  selector:
    matchLabels:
      control-plane: controller-manager
  template:
    metadata:
      labels:
        control-plane: controller-manager
    spec:
      serviceAccountName: kratix-platform-controller-manager
      # Both are wishes, so that a cluster with one node or no zones runs both replicas too.
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: {control-plane: controller-manager}}
          matchLabelKeys: [pod-template-hash]
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: {control-plane: controller-manager}}
          matchLabelKeys: [pod-template-hash]
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: manager
          image: troth.local/troth:dev
          imagePullPolicy: IfNotPresent
          command: [troth, manager]
          # Firewalls between a control plane and its nodes are open for this port, which is also the kubelet's.
          args: ["--admission-address=:10250"]
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            - name: POD_IP
              valueFrom:
                fieldRef:
                  fieldPath: status.podIP
            - name: TROTH_MEMORY_LIMIT
              valueFrom:
                resourceFieldRef:
                  resource: limits.memory
            # An image of another minor version than these manifests refuses to start.
            - name: TROTH_INSTALLED_VERSION
              valueFrom:
                fieldRef:
                  fieldPath: metadata.labels['troth.dev/version']
          ports:
            - {name: upload, containerPort: 9443}
            - {name: admission, containerPort: 10250}
            - {name: metrics, containerPort: 8080}
            - {name: health, containerPort: 8081}
          startupProbe:
            httpGet: {path: /healthz, port: health}
            periodSeconds: 1
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            periodSeconds: 20
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 5
            timeoutSeconds: 5
          # Admission goes on until the Service has stopped leading here.
          lifecycle:
            preStop:
              sleep: {seconds: 3}
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: troth-manager
  namespace: kratix-platform-system
spec:
  maxUnavailable: 1
  # A replica that cannot start must not hold up a drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      control-plane: controller-manager
---
apiVersion: v1
kind: Service
metadata:
  name: troth-manager
  namespace: kratix-platform-system
spec:
  selector:
    control-plane: controller-manager
  ports:
    - {name: upload, port: 9443, targetPort: upload}
    - {name: admission, port: 443, targetPort: admission}
---
# Lets pipelines' pods upload their results, where ingress is denied by default.
# For namespaces that deny egress, see ../network-policy.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: troth-manager
  namespace: kratix-platform-system
spec:
  podSelector:
    matchLabels:
      control-plane: controller-manager
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector: {}
          podSelector:
            matchExpressions:
              - {key: troth.dev/run, operator: Exists}
        # A replica passes uploads on to the leader.
        - podSelector:
            matchLabels:
              control-plane: controller-manager
      ports:
        - port: 9443
---
# Admits anyone to the other ports, since no selector can name the API server. An upgrade keeps an edit to these rules.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: troth-manager-callers
  namespace: kratix-platform-system
spec:
  podSelector:
    matchLabels:
      control-plane: controller-manager
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 10250}]
    - ports: [{port: 8080}]
    - ports: [{port: 8081}]
