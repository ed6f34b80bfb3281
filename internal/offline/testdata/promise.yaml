apiVersion: platform.kratix.io/v1alpha1
kind: Promise
metadata:
  name: database
spec:
  api:
    apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata: {name: databases.example.com}
    spec:
      group: example.com
      scope: Namespaced
      names: {kind: Database, plural: databases}
      versions:
        - name: v1
          served: true
          storage: true
          schema:
            openAPIV3Schema:
              type: object
              properties:
                spec:
                  type: object
                  default: {least: 1, most: 2}
                  x-kubernetes-validations:
                    - {rule: self.least <= self.most, message: least must not exceed most}
                  properties:
                    size: {type: string, enum: [small, large], default: small}
                    least: {type: integer, default: 1}
                    most: {type: integer, default: 3, maximum: 10}
                    region:
                      type: string
                      x-kubernetes-validations: [{rule: self == oldSelf, message: a database stays in its region}]
                    labels: {type: object, additionalProperties: {type: string}}
                    extra: {type: object, x-kubernetes-preserve-unknown-fields: true}
                    backup: {type: object, properties: {keep: {type: integer}}}
                    users:
                      type: array
                      x-kubernetes-list-type: map
                      x-kubernetes-list-map-keys: [name]
                      items: {type: object, required: [name], properties: {name: {type: string}, admin: {type: boolean}}}
  workflows:
    resource:
      configure:
        - apiVersion: platform.kratix.io/v1alpha1
          kind: Pipeline
          metadata: {name: server}
          spec:
            containers:
              - name: write
                image: example.com/write:v1
        - apiVersion: platform.kratix.io/v1alpha1
          kind: Pipeline
          metadata: {name: settings}
          spec:
            compose:
              resources:
                - id: settings
                  template:
                    apiVersion: v1
                    kind: ConfigMap
                    metadata: {name: "${request.metadata.name}"}
                    data:
                      example.com/size: ${request.spec.size}
