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
                  approval:
                    description: Approval holds requests until someone approves them.
                    properties:
                      message:
                        description: Message tells requesters why, or whom to ask.
                        maxLength: 512
                        type: string
                      when:
                        description: When is a CEL condition on the variable request,
                          which has the spec, the name and the namespace. The default
                          is true.
                        maxLength: 4096
                        type: string
                    type: object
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
                  deletion:
                    description: Deletion says which objects outlast their request.
                    properties:
                      keep:
                        description: Keep lists the kinds that stay on the worker
                          when they leave a request's output, as Kind or Kind.group,
                          or else all.
                        items:
                          maxLength: 317
                          pattern: ^(all|[A-Z][A-Za-z0-9]*([.][a-z0-9.-]+)?)$
                          type: string
                        maxItems: 32
                        type: array
                        x-kubernetes-list-type: set
                    type: object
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
                        matchExpressions:
                          description: MatchExpressions must all hold too.
                          items:
                            description: |-
                              A label selector requirement is a selector that contains values, a key, and an operator that
                              relates the key and values.
                            properties:
                              key:
                                description: key is the label key that the selector
                                  applies to.
                                type: string
                              operator:
                                description: |-
                                  operator represents a key's relationship to a set of values.
                                  Valid operators are In, NotIn, Exists and DoesNotExist.
                                type: string
                              values:
                                description: |-
                                  values is an array of string values. If the operator is In or NotIn,
                                  the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                  the values array must be empty. This array is replaced during a strategic
                                  merge patch.
                                items:
                                  type: string
                                type: array
                                x-kubernetes-list-type: atomic
                            required:
                            - key
                            - operator
                            type: object
                          maxItems: 64
                          type: array
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: MatchLabels are pairs that a Destination must
                            all have.
                          type: object
                      type: object
                    type: array
                  placement:
                    description: Placement says how Destinations are chosen among
                      those that match.
                    properties:
                      allMatches:
                        description: AllMatches puts a copy on every Destination that
                          matches, also on later ones.
                        type: boolean
                      copies:
                        description: Copies is the number of Destinations that each
                          request goes to. The default is 1. Lowering it removes copies.
                        format: int32
                        maximum: 100
                        minimum: 1
                        type: integer
                      keepTogether:
                        description: KeepTogether puts all of a request's output on
                          the same Destinations, and otherwise has it wait.
                        type: boolean
                      movable:
                        description: Movable lets a drain move requests. Their data
                          does not move with them.
                        type: boolean
                      prefer:
                        description: Prefer is in order of importance.
                        items:
                          description: Preference ranks the Destinations that match.
                          enum:
                          - Healthy
                          - LeastLoaded
                          type: string
                        maxItems: 2
                        type: array
                        x-kubernetes-list-type: atomic
                      topologyKey:
                        description: TopologyKey is a label, over whose values a request's
                          copies are spread. A Destination without it is not chosen.
                        maxLength: 317
                        type: string
                    type: object
                    x-kubernetes-validations:
                    - message: give either copies or allMatches
                      rule: '!has(self.copies) || !has(self.allMatches) || !self.allMatches'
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
                  rollout:
                    description: Rollout has a new version reach the requests in batches.
                      Without it, it reaches all at once.
                    properties:
                      batchSize:
                        anyOf:
                        - type: integer
                        - type: string
                        description: 'BatchSize is how many move at once: a number,
                          or a percentage of all, rounded up. The default is 25%.'
                        maxLength: 4
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: must be at least 1, or a percentage from 1% to
                            100%
                          rule: 'type(self) == int ? self >= 1 : self.matches(''^([1-9][0-9]?|100)%$'')'
                      maxFailures:
                        anyOf:
                        - type: integer
                        - type: string
                        description: 'MaxFailures is how many may fail before the
                          rollout halts: a number, or a percentage of all, rounded
                          down. The default is 0.'
                        maxLength: 4
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: must be at least 0, or a percentage from 0% to
                            100%
                          rule: 'type(self) == int ? self >= 0 : self.matches(''^([1-9]?[0-9]|100)%$'')'
                      minReadySeconds:
                        description: 'MinReadySeconds is the soak time: how long the
                          rollout waits, with no halt, after each batch is ready.'
                        format: int32
                        minimum: 0
                        type: integer
                      paused:
                        description: Paused keeps the next batch from starting.
                        type: boolean
                      progressDeadlineSeconds:
                        description: ProgressDeadlineSeconds is how long one that
                          has moved may take to get ready before it counts as failed.
                          The default is 600.
                        format: int32
                        minimum: 1
                        type: integer
                      waves:
                        description: Waves go in order, each in batches of its own.
                          What no wave selects comes last.
                        items:
                          description: Wave is a part of a rollout. A request belongs
                            to the first wave whose selectors all match.
                          properties:
                            destinationSelector:
                              description: DestinationSelector matches Destinations
                                by their labels, and the requests that are only on
                                such Destinations.
                              properties:
                                matchExpressions:
                                  description: matchExpressions is a list of label
                                    selector requirements. The requirements are ANDed.
                                  items:
                                    description: |-
                                      A label selector requirement is a selector that contains values, a key, and an operator that
                                      relates the key and values.
                                    properties:
                                      key:
                                        description: key is the label key that the
                                          selector applies to.
                                        type: string
                                      operator:
                                        description: |-
                                          operator represents a key's relationship to a set of values.
                                          Valid operators are In, NotIn, Exists and DoesNotExist.
                                        type: string
                                      values:
                                        description: |-
                                          values is an array of string values. If the operator is In or NotIn,
                                          the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                          the values array must be empty. This array is replaced during a strategic
                                          merge patch.
                                        items:
                                          type: string
                                        type: array
                                        x-kubernetes-list-type: atomic
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                  x-kubernetes-list-type: atomic
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  description: |-
                                    matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                    map is equivalent to an element of matchExpressions, whose key field is "key", the
                                    operator is "In", and the values array contains only "value". The requirements are ANDed.
                                  type: object
                              type: object
                              x-kubernetes-map-type: atomic
                            name:
                              description: Name is shown in the status.
                              maxLength: 63
                              minLength: 1
                              type: string
                            requestSelector:
                              description: RequestSelector matches requests by their
                                labels.
                              properties:
                                matchExpressions:
                                  description: matchExpressions is a list of label
                                    selector requirements. The requirements are ANDed.
                                  items:
                                    description: |-
                                      A label selector requirement is a selector that contains values, a key, and an operator that
                                      relates the key and values.
                                    properties:
                                      key:
                                        description: key is the label key that the
                                          selector applies to.
                                        type: string
                                      operator:
                                        description: |-
                                          operator represents a key's relationship to a set of values.
                                          Valid operators are In, NotIn, Exists and DoesNotExist.
                                        type: string
                                      values:
                                        description: |-
                                          values is an array of string values. If the operator is In or NotIn,
                                          the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                          the values array must be empty. This array is replaced during a strategic
                                          merge patch.
                                        items:
                                          type: string
                                        type: array
                                        x-kubernetes-list-type: atomic
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                  x-kubernetes-list-type: atomic
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  description: |-
                                    matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                    map is equivalent to an element of matchExpressions, whose key field is "key", the
                                    operator is "In", and the values array contains only "value". The requirements are ANDed.
                                  type: object
                              type: object
                              x-kubernetes-map-type: atomic
                          required:
                          - name
                          type: object
                          x-kubernetes-validations:
                          - message: give a requestSelector, a destinationSelector
                              or both
                            rule: has(self.requestSelector) || has(self.destinationSelector)
                        maxItems: 32
                        type: array
                        x-kubernetes-list-type: atomic
                    type: object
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
