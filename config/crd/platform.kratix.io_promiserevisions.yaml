---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: promiserevisions.platform.kratix.io
spec:
  group: platform.kratix.io
  names:
    categories:
    - kratix
    kind: PromiseRevision
    listKind: PromiseRevisionList
    plural: promiserevisions
    singular: promiserevision
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.promiseRef.name
      name: Promise
      type: string
    - jsonPath: .spec.version
      name: Version
      type: string
    - jsonPath: .status.latest
      name: Latest
      type: boolean
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: PromiseRevision keeps one version of a Promise, for the requests
          that are pinned to it. Troth makes one for each version.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: PromiseRevisionSpec is a Promise as it last was at one version.
            properties:
              promiseRef:
                description: PromiseRef names the Promise.
                properties:
                  name:
                    description: Name is the Promise's.
                    type: string
                required:
                - name
                type: object
              promiseSpec:
                description: PromiseSpec is the Promise's spec.
                properties:
                  api:
                    description: API is the CustomResourceDefinition that app teams
                      request. Absent or empty means no API.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  clusterSelector:
                    additionalProperties:
                      type: string
                    description: 'ClusterSelector is the 2022 form of destinationSelectors:
                      labels that a Destination must have.'
                    type: object
                  conversions:
                    description: Conversions convert requests between the versions
                      of the API. The manager serves them as the CRD's conversion
                      webhook.
                    items:
                      description: Conversion turns a request at one version of a
                        Promise's API into one at another. Fields that it does not
                        mention carry over.
                      properties:
                        from:
                          description: From names a version of the API.
                          maxLength: 63
                          type: string
                        remove:
                          description: Remove lists fields that must not carry over,
                            such as status.url. Those that To's schema lacks never
                            do.
                          items:
                            type: string
                          maxItems: 256
                          type: array
                        set:
                          description: Set is a template of fields at the version
                            To. Its `${...}` expressions read `request`, at the version
                            From.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        to:
                          description: To names another. The way back needs an entry
                            of its own.
                          maxLength: 63
                          type: string
                      required:
                      - from
                      - to
                      type: object
                    maxItems: 32
                    type: array
                  dependencies:
                    description: Dependencies are objects that every matching Destination
                      receives.
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                  destinationSelectors:
                    description: DestinationSelectors choose Destinations. All entries
                      must match.
                    items:
                      description: Selector matches Destinations by their labels.
                      properties:
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: MatchLabels are pairs that a Destination must
                            all have.
                          type: object
                      type: object
                    type: array
                  requiredPromises:
                    description: RequiredPromises must be installed and available
                      before requests are served.
                    items:
                      description: RequiredPromise names a Promise that another depends
                        on.
                      properties:
                        name:
                          description: Name is the Promise's.
                          type: string
                        version:
                          description: Version must be that of one of its revisions.
                            Empty accepts any.
                          type: string
                      type: object
                    type: array
                  workerClusterResources:
                    description: WorkerClusterResources is the 2022 name of dependencies.
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                  workflows:
                    description: Workflows are the pipelines of the Promise and of
                      its requests.
                    properties:
                      config:
                        description: Config applies to all the workflows.
                        properties:
                          pipelineNamespace:
                            description: |-
                              PipelineNamespace is where every Job runs. By default a request's Jobs run
                              in its namespace, and the Promise's own in kratix-platform-system.
                            maxLength: 63
                            type: string
                          reconciliationInterval:
                            description: ReconciliationInterval is the time between
                              periodic runs, such as 90m. The default is 10h.
                            maxLength: 32
                            type: string
                            x-kubernetes-validations:
                            - message: must be a duration of at least 1m, such as
                                90m or 10h
                              rule: duration(self) >= duration('1m')
                        type: object
                      promise:
                        description: Promise workflows run for the Promise itself.
                          Their output goes to every matching Destination.
                        properties:
                          configure:
                            description: Configure pipelines run in order when the
                              object is created or changed.
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            type: array
                          delete:
                            description: Delete pipelines run before the object's
                              output is removed. Only the first one runs.
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            type: array
                        type: object
                      resource:
                        description: Resource workflows run for each request. Their
                          output goes to one matching Destination.
                        properties:
                          configure:
                            description: Configure pipelines run in order when the
                              object is created or changed.
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            type: array
                          delete:
                            description: Delete pipelines run before the object's
                              output is removed. Only the first one runs.
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            type: array
                        type: object
                    type: object
                  xaasCrd:
                    description: XaasCRD is the 2022 name of api.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  xaasRequestPipeline:
                    description: |-
                      XaasRequestPipeline is the 2022 form of workflows.resource.configure: images that run in order,
                      with the folders /input, /output and /metadata.
                    items:
                      type: string
                    type: array
                type: object
              version:
                description: Version is the Promise's label kratix.io/promise-version,
                  or not-set.
                type: string
            required:
            - promiseRef
            - promiseSpec
            - version
            type: object
          status:
            description: PromiseRevisionStatus is the state of a revision.
            properties:
              conditions:
                description: Conditions is always empty.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              latest:
                description: Latest is true of the version that was applied most recently.
                type: boolean
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
