apiVersion: platform.kratix.io/v1alpha1
kind: Promise
metadata:
  name: web-app
  labels:
    kratix.io/promise-version: v0.1.0
spec:
  api:
    apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata:
      name: webapps.samples.troth.dev
    spec:
      group: samples.troth.dev
      scope: Namespaced
      names:
        kind: WebApp
        plural: webapps
        singular: webapp
      versions:
        - name: v1alpha1
          served: true
          storage: true
          schema:
            openAPIV3Schema:
              description: A web server whose pods are spread over zones and nodes.
              type: object
              required: [spec]
              properties:
                spec:
                  description: The server that you want.
                  type: object
                  required: [image]
                  properties:
                    image:
                      description: The server's image.
                      type: string
                      minLength: 1
                    port:
                      description: The port that it listens on.
                      type: integer
                      minimum: 1
                      maximum: 65535
                      default: 8080
                    replicas:
                      description: How many pods to run. With two or more, a drain takes only one at a time.
                      type: integer
                      minimum: 1
                      maximum: 100
                      default: 2
                    env:
                      description: Its environment variables.
                      type: object
                      maxProperties: 100
                      additionalProperties:
                        type: string
                    host:
                      description: A host name under which an Ingress serves it.
                      type: string
                      minLength: 1
                      maxLength: 253
                    environment:
                      description: Picks the worker, and cannot be changed.
                      type: string
                      enum: [dev, prod]
                      default: dev
                      x-kubernetes-validations:
                        - rule: self == oldSelf
                          message: a web app stays on its worker; request another one for a different environment
  workflows:
    resource:
      configure:
        - apiVersion: platform.kratix.io/v1alpha1
          kind: Pipeline
          metadata:
            name: web
          spec:
            compose:
              destinationSelectors:
                - matchLabels:
                    environment: ${request.spec.environment}
              resources:
                - id: deployment
                  template:
                    apiVersion: apps/v1
                    kind: Deployment
                    metadata: &metadata
                      name: ${request.metadata.name}
                      labels: &labels
                        app.kubernetes.io/name: web-app
                        app.kubernetes.io/instance: ${request.metadata.name}
                    spec:
                      replicas: ${request.spec.replicas}
                      selector: &selector
                        matchLabels: *labels
                      template:
                        metadata:
                          labels: *labels
                        spec:
                          topologySpreadConstraints:
                            - topologyKey: topology.kubernetes.io/zone
                              maxSkew: 1
                              whenUnsatisfiable: ScheduleAnyway
                              labelSelector: *selector
                            - topologyKey: kubernetes.io/hostname
                              maxSkew: 1
                              whenUnsatisfiable: ScheduleAnyway
                              labelSelector: *selector
                          containers:
                            - name: web
                              image: ${request.spec.image}
                              env: '${request.spec.?env.optMap(env, env.map(name, name).sort().map(name, {"name": name, "value": env[name]}))}'
                              ports:
                                - name: http
                                  containerPort: ${request.spec.port}
                              readinessProbe:
                                tcpSocket:
                                  port: http
                - id: service
                  template:
                    apiVersion: v1
                    kind: Service
                    metadata: *metadata
                    spec:
                      selector: *labels
                      ports:
                        - name: http
                          port: 80
                          targetPort: http
                - id: ingress
                  includeWhen:
                    - ${has(request.spec.host)}
                  template:
                    apiVersion: networking.k8s.io/v1
                    kind: Ingress
                    metadata: *metadata
                    spec:
                      rules:
                        - host: ${request.spec.host}
                          http:
                            paths:
                              - path: /
                                pathType: Prefix
                                backend:
                                  service:
                                    # The reference has the Ingress come after the Service, and go before it.
                                    name: ${service.metadata.name}
                                    port:
                                      name: http
                - id: budget
                  includeWhen:
                    - ${request.spec.replicas > 1}
                  template:
                    apiVersion: policy/v1
                    kind: PodDisruptionBudget
                    metadata: *metadata
                    spec:
                      maxUnavailable: 1
                      selector: *selector
              status:
                message: ${string(deployment.status.?availableReplicas.orValue(0))} of ${string(request.spec.replicas)} pods are available
                address: ${service.spec.clusterIP}
                url: http://${ingress.spec.rules[0].host}
