apiVersion: platform.kratix.io/v1alpha1
kind: Promise
metadata:
  name: team-namespace
  labels:
    kratix.io/promise-version: v0.1.0
spec:
  api:
    apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata:
      name: teamnamespaces.samples.troth.dev
    spec:
      group: samples.troth.dev
      scope: Namespaced
      names:
        kind: TeamNamespace
        plural: teamnamespaces
        singular: teamnamespace
      versions:
        - name: v1alpha1
          served: true
          storage: true
          schema:
            openAPIV3Schema:
              description: >-
                A namespace on a worker, with a quota and roles. It is named after the request's
                own namespace and name, and status.namespace gives the result.
              type: object
              properties:
                spec:
                  description: The namespace that you want.
                  type: object
                  default: {}
                  properties:
                    size:
                      description: >-
                        The quota: small is 2 CPUs, 4Gi of memory, 20Gi of storage and 20 pods;
                        medium 8, 16Gi, 100Gi and 100; large 32, 64Gi, 500Gi and 400.
                      type: string
                      enum: [small, medium, large]
                      default: small
                    environment:
                      description: Picks the worker, and cannot be changed.
                      type: string
                      enum: [dev, prod]
                      default: dev
                      x-kubernetes-validations:
                        - rule: self == oldSelf
                          message: a namespace stays on its worker; request another one for a different environment
                    admins:
                      description: Groups that get Kubernetes' admin role in the namespace.
                      type: array
                      maxItems: 20
                      x-kubernetes-list-type: set
                      items:
                        type: string
                        minLength: 1
                        maxLength: 253
                        x-kubernetes-validations:
                          - rule: "!self.startsWith('system:')"
                            message: a system group stands for far more than a team; name your own group
                    editors:
                      description: Groups that get Kubernetes' edit role in the namespace.
                      type: array
                      maxItems: 20
                      x-kubernetes-list-type: set
                      items:
                        type: string
                        minLength: 1
                        maxLength: 253
                        x-kubernetes-validations:
                          - rule: "!self.startsWith('system:')"
                            message: a system group stands for far more than a team; name your own group
                    viewers:
                      description: Groups that get Kubernetes' view role in the namespace.
                      type: array
                      maxItems: 20
                      x-kubernetes-list-type: set
                      items:
                        type: string
                        minLength: 1
                        maxLength: 253
                        x-kubernetes-validations:
                          - rule: "!self.startsWith('system:')"
                            message: a system group stands for far more than a team; name your own group
  workflows:
    resource:
      configure:
        - apiVersion: platform.kratix.io/v1alpha1
          kind: Pipeline
          metadata:
            name: namespace
          spec:
            containers:
              - name: render
                image: troth.local/team-namespace-pipeline:dev
                imagePullPolicy: IfNotPresent
                securityContext:
                  runAsNonRoot: true
                  allowPrivilegeEscalation: false
                  readOnlyRootFilesystem: true
                  capabilities:
                    drop: [ALL]
                  seccompProfile:
                    type: RuntimeDefault
