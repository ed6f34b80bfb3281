apiVersion: platform.kratix.io/v1alpha1
kind: Promise
metadata:
  name: postgresql
  labels:
    kratix.io/promise-version: v0.1.0
spec:
  api:
    apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata:
      name: postgresqls.samples.troth.dev
    spec:
      group: samples.troth.dev
      scope: Namespaced
      names:
        kind: PostgreSQL
        plural: postgresqls
        singular: postgresql
      versions:
        - name: v1alpha1
          served: true
          storage: true
          schema:
            openAPIV3Schema:
              description: A single PostgreSQL server with a volume of its own.
              type: object
              properties:
                spec:
                  description: The server that you want.
                  type: object
                  default: {}
                  properties:
                    size:
                      description: >-
                        CPU and memory: small is 100m and 256Mi, medium 500m and 1Gi, large 2 and 4Gi.
                        A change restarts the server. The first size also fixes the storage, at 1Gi, 10Gi or 100Gi.
                      type: string
                      enum: [small, medium, large]
                      default: small
                    environment:
                      description: >-
                        Picks the worker, and cannot be changed. Deleting a dev server deletes its data;
                        a prod server's volume is kept.
                      type: string
                      enum: [dev, prod]
                      default: dev
                      x-kubernetes-validations:
                        - rule: self == oldSelf
                          message: a server stays on its worker; request another one for a different environment
  dependencies:
    - apiVersion: v1
      kind: Namespace
      metadata:
        name: postgresql
        labels:
          pod-security.kubernetes.io/enforce: restricted
  workflows:
    resource:
      configure:
        - apiVersion: platform.kratix.io/v1alpha1
          kind: Pipeline
          metadata:
            name: server
          spec:
            containers:
              - name: render
                image: troth.local/postgresql-pipeline:dev
                imagePullPolicy: IfNotPresent
                env:
                  - name: POSTGRES_IMAGE
                    value: docker.io/library/postgres:17
                securityContext:
                  runAsNonRoot: true
                  allowPrivilegeEscalation: false
                  readOnlyRootFilesystem: true
                  capabilities:
                    drop: [ALL]
                  seccompProfile:
                    type: RuntimeDefault
