---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: promises.platform.kratix.io
spec:
  group: platform.kratix.io
  names:
    categories:
    - kratix
    kind: Promise
    listKind: PromiseList
    plural: promises
    singular: promise
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.status
      name: Status
      type: string
    - jsonPath: .status.kind
      name: Kind
      type: string
    - jsonPath: .status.apiVersion
      name: API Version
      type: string
    - jsonPath: .status.version
      name: Version
      type: string
    - jsonPath: .status.message
      name: Message
      type: string
    - jsonPath: .status.troth.ready.status
      name: Ready
      type: string
    - jsonPath: .status.troth.workers.summary
      name: Workers
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.troth.ready.message
      name: Cause
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          Promise publishes an API, with the pipelines that fulfil its requests and
          the dependencies that workers need for them.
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
            description: PromiseSpec is what a Promise's author declares.
            properties:
              api:
                description: API is the CustomResourceDefinition that app teams request.
                  Absent or empty means no API.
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
                description: Conversions convert requests between the versions of
                  the API. The manager serves them as the CRD's conversion webhook.
                items:
                  description: Conversion turns a request at one version of a Promise's
                    API into one at another. Fields that it does not mention carry
                    over.
                  properties:
                    from:
                      description: From names a version of the API.
                      maxLength: 63
                      type: string
                    remove:
                      description: Remove lists fields that must not carry over, such
                        as status.url. Those that To's schema lacks never do.
                      items:
                        type: string
                      maxItems: 256
                      type: array
                    set:
                      description: Set is a template of fields at the version To.
                        Its `${...}` expressions read `request`, at the version From.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    to:
                      description: To names another. The way back needs an entry of
                        its own.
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
                    description: Keep lists the kinds that stay on the worker when
                      they leave a request's output, as Kind or Kind.group, or else
                      all.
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
                            description: key is the label key that the selector applies
                              to.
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
                      description: MatchLabels are pairs that a Destination must all
                        have.
                      type: object
                  type: object
                type: array
              placement:
                description: Placement says how Destinations are chosen among those
                  that match.
                properties:
                  allMatches:
                    description: AllMatches puts a copy on every Destination that
                      matches, also on later ones.
                    type: boolean
                  copies:
                    description: Copies is the number of Destinations that each request
                      goes to. The default is 1. Lowering it removes copies.
                    format: int32
                    maximum: 100
                    minimum: 1
                    type: integer
                  keepTogether:
                    description: KeepTogether puts all of a request's output on the
                      same Destinations, and otherwise has it wait.
                    type: boolean
                  movable:
                    description: Movable lets a drain move requests. Their data does
                      not move with them.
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
                description: RequiredPromises must be installed and available before
                  requests are served.
                items:
                  description: RequiredPromise names a Promise that another depends
                    on.
                  properties:
                    name:
                      description: Name is the Promise's.
                      type: string
                    version:
                      description: Version must be that of one of its revisions. Empty
                        accepts any.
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
                    description: 'BatchSize is how many move at once: a number, or
                      a percentage of all, rounded up. The default is 25%.'
                    maxLength: 4
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be at least 1, or a percentage from 1% to 100%
                      rule: 'type(self) == int ? self >= 1 : self.matches(''^([1-9][0-9]?|100)%$'')'
                  maxFailures:
                    anyOf:
                    - type: integer
                    - type: string
                    description: 'MaxFailures is how many may fail before the rollout
                      halts: a number, or a percentage of all, rounded down. The default
                      is 0.'
                    maxLength: 4
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be at least 0, or a percentage from 0% to 100%
                      rule: 'type(self) == int ? self >= 0 : self.matches(''^([1-9]?[0-9]|100)%$'')'
                  minReadySeconds:
                    description: 'MinReadySeconds is the soak time: how long the rollout
                      waits, with no halt, after each batch is ready.'
                    format: int32
                    minimum: 0
                    type: integer
                  paused:
                    description: Paused keeps the next batch from starting.
                    type: boolean
                  progressDeadlineSeconds:
                    description: ProgressDeadlineSeconds is how long one that has
                      moved may take to get ready before it counts as failed. The
                      default is 600.
                    format: int32
                    minimum: 1
                    type: integer
                  waves:
                    description: Waves go in order, each in batches of its own. What
                      no wave selects comes last.
                    items:
                      description: Wave is a part of a rollout. A request belongs
                        to the first wave whose selectors all match.
                      properties:
                        destinationSelector:
                          description: DestinationSelector matches Destinations by
                            their labels, and the requests that are only on such Destinations.
                          properties:
                            matchExpressions:
                              description: matchExpressions is a list of label selector
                                requirements. The requirements are ANDed.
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
                          description: RequestSelector matches requests by their labels.
                          properties:
                            matchExpressions:
                              description: matchExpressions is a list of label selector
                                requirements. The requirements are ANDed.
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
                      - message: give a requestSelector, a destinationSelector or
                          both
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
                description: Workflows are the pipelines of the Promise and of its
                  requests.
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
                        description: ReconciliationInterval is the time between periodic
                          runs, such as 90m. The default is 10h.
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: must be a duration of at least 1m, such as 90m
                            or 10h
                          rule: duration(self) >= duration('1m')
                    type: object
                  promise:
                    description: Promise workflows run for the Promise itself. Their
                      output goes to every matching Destination.
                    properties:
                      configure:
                        description: Configure pipelines run in order when the object
                          is created or changed.
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        type: array
                      delete:
                        description: Delete pipelines run before the object's output
                          is removed. Only the first one runs.
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        type: array
                    type: object
                  resource:
                    description: Resource workflows run for each request. Their output
                      goes to one matching Destination.
                    properties:
                      configure:
                        description: Configure pipelines run in order when the object
                          is created or changed.
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        type: array
                      delete:
                        description: Delete pipelines run before the object's output
                          is removed. Only the first one runs.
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
          status:
            default:
              conditions:
              - lastTransitionTime: "1970-01-01T00:00:00Z"
                message: Waiting for the platform
                reason: Progressing
                status: "True"
                type: Reconciling
            description: PromiseStatus is the state of a Promise.
            properties:
              apiVersion:
                description: APIVersion is the group and storage version of the Promise's
                  requests.
                type: string
              conditions:
                description: Conditions holds Kratix's conditions, and Ready, Reconciling
                  and Stalled.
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
              kind:
                description: Kind is the kind of the Promise's requests.
                type: string
              kratix:
                description: Kratix holds the progress of each pipeline.
                properties:
                  apiVersion:
                    description: APIVersion is the group and storage version of the
                      Promise's requests.
                    type: string
                  kind:
                    description: Kind is the kind of the Promise's requests.
                    type: string
                  lastAvailableTime:
                    description: LastAvailableTime is when the Promise last became
                      available.
                    format: date-time
                    type: string
                  status:
                    description: Status is Available when requests are served, and
                      otherwise Unavailable.
                    type: string
                  version:
                    description: Version is the value of the label kratix.io/promise-version.
                    type: string
                  workflows:
                    description: Workflows holds the progress of each pipeline.
                    properties:
                      lastSuccessfulConfigureWorkflowTime:
                        description: LastSuccessfulConfigureWorkflowTime is when a
                          request's configure workflow last completed.
                        format: date-time
                        type: string
                      pipelines:
                        description: Pipelines follows the workflow's order, and is
                          reset when it starts.
                        items:
                          description: PipelineStatus is the state of one pipeline.
                          properties:
                            attempts:
                              description: Attempts counts the retries that the pipeline
                                has asked for.
                              format: int64
                              type: integer
                            lastTransitionTime:
                              description: LastTransitionTime is when the phase last
                                changed.
                              format: date-time
                              type: string
                            message:
                              description: Message is the reason that the pipeline
                                gave for suspending.
                              type: string
                            name:
                              description: Name is the pipeline's.
                              type: string
                            nextRetryAt:
                              description: NextRetryAt is when a suspended pipeline
                                runs again.
                              format: date-time
                              type: string
                            phase:
                              description: Phase is Pending, Running, Succeeded, Failed
                                or Suspended.
                              type: string
                          type: object
                        type: array
                      suspendedGeneration:
                        description: SuspendedGeneration is the generation at which
                          a pipeline suspended the workflow.
                        format: int64
                        type: integer
                    type: object
                type: object
              lastAvailableTime:
                description: LastAvailableTime is when the Promise last became available.
                format: date-time
                type: string
              message:
                description: Message is Pending while a pipeline runs, and then the
                  pipeline's own text or a default.
                type: string
              observedGeneration:
                description: ObservedGeneration is the generation of the last successful
                  configure workflow.
                format: int64
                type: integer
              requiredBy:
                description: RequiredBy lists the Promises that require this one.
                items:
                  description: Dependant is a Promise that requires another.
                  properties:
                    promise:
                      description: Promise gives the dependant's name and its own
                        version.
                      properties:
                        name:
                          description: Name is the Promise's.
                          type: string
                        version:
                          description: Version must be that of one of its revisions.
                            Empty accepts any.
                          type: string
                      type: object
                    requiredVersion:
                      description: RequiredVersion is the version that it asks for.
                      type: string
                  type: object
                type: array
              requiredPromises:
                description: RequiredPromises gives the state of each requirement.
                items:
                  description: RequiredPromiseStatus is the state of one requirement.
                  properties:
                    name:
                      description: Name is the Promise's.
                      type: string
                    state:
                      description: State says whether the requirement is met, or why
                        not.
                      type: string
                    version:
                      description: Version must be that of one of its revisions. Empty
                        accepts any.
                      type: string
                  type: object
                type: array
              status:
                description: Status is Available when requests are served, and otherwise
                  Unavailable.
                type: string
              troth:
                description: Troth holds what Troth adds to Kratix's status.
                properties:
                  approval:
                    description: Approval, on a request, says whether it waits for
                      one, or who gave it.
                    properties:
                      approvedAt:
                        description: ApprovedAt is when.
                        format: date-time
                        type: string
                      approver:
                        description: Approver is the user who approved it. It is absent
                          until someone has.
                        type: string
                      digest:
                        description: Digest changes with its spec. An Approval must
                          quote it.
                        type: string
                      generation:
                        description: Generation is the request's.
                        format: int64
                        type: integer
                    required:
                    - digest
                    - generation
                    type: object
                  destinationNames:
                    description: DestinationNames joins the Destinations' names with
                      commas, since a printer column cannot.
                    type: string
                  destinations:
                    description: Destinations says where the output went, and how
                      it fares there.
                    items:
                      description: Delivery is the state of output on one Destination.
                      properties:
                        chosen:
                          description: Chosen says why this Destination was chosen,
                            if a placement policy or a move had a say.
                          type: string
                        message:
                          description: Message gives the deepest cause when the output
                            is not ready, and otherwise any remark.
                          type: string
                        move:
                          description: Move says how a move from or to this Destination
                            stands, or why a drain leaves the output here.
                          type: string
                        name:
                          description: Name is the Destination's. It is empty while
                            none matches.
                          type: string
                        objects:
                          description: Objects counts the output's objects, as the
                            Destination's agent reports them.
                          properties:
                            ready:
                              description: Ready is how many of them are healthy.
                              format: int32
                              type: integer
                            total:
                              description: Total is how many there should be.
                              format: int32
                              type: integer
                          required:
                          - ready
                          - total
                          type: object
                        ready:
                          description: Ready is true when the output is healthy on
                            the worker, or written where no agent reports.
                          type: boolean
                        revision:
                          description: Revision is the commit, or a bucket's content
                            hash, that wrote the output.
                          type: string
                        state:
                          description: State says how far the output has come.
                          type: string
                      required:
                      - ready
                      - state
                      type: object
                    type: array
                  objects:
                    description: Objects counts the objects on all Destinations whose
                      agents have reported.
                    properties:
                      ready:
                        description: Ready is how many of them are healthy.
                        format: int32
                        type: integer
                      total:
                        description: Total is how many there should be.
                        format: int32
                        type: integer
                    required:
                    - ready
                    - total
                    type: object
                  originalUID:
                    description: OriginalUID is the UID that the object had before
                      it was first restored. Compositions and webhooks read it as
                      metadata.uid.
                    type: string
                  ready:
                    description: Ready is Troth's verdict. The Ready condition repeats
                      it, unless a pipeline writes its own.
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
                        description: status of the condition, one of True, False,
                          Unknown.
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
                  requestsRound:
                    description: RequestsRound, on a Promise, changes each time that
                      the label kratix.io/reconcile-resources is answered.
                    type: string
                  rollout:
                    description: Rollout, on a Promise with spec.rollout, says how
                      far its version has come.
                    properties:
                      admitted:
                        description: Admitted are the Destinations that it has reached.
                        items:
                          description: AdmittedDestination is a Destination that may
                            have the target's dependencies.
                          properties:
                            ailing:
                              description: Ailing is true if its dependencies were
                                failing before.
                              type: boolean
                            name:
                              description: Name is the Destination's.
                              type: string
                            ready:
                              description: Ready is true while it is ready with them.
                              type: boolean
                            since:
                              description: Since is when it was admitted, or when
                                that last changed.
                              format: date-time
                              type: string
                          required:
                          - name
                          - since
                          type: object
                        type: array
                      definition:
                        description: Definition is a hash of the target's spec.
                        type: string
                      destinations:
                        description: Destinations counts those that have the Promise's
                          dependencies.
                        properties:
                          failed:
                            description: Failed is how many of those have failed there.
                            format: int32
                            type: integer
                          ready:
                            description: Ready is how many of those are ready there.
                            format: int32
                            type: integer
                          total:
                            description: Total is how many the rollout is for.
                            format: int32
                            type: integer
                          updated:
                            description: Updated is how many of them have moved to
                              the target.
                            format: int32
                            type: integer
                        required:
                        - failed
                        - ready
                        - total
                        - updated
                        type: object
                      failures:
                        description: Failures lists up to 20 that have moved and failed.
                        items:
                          description: RolloutIssue is what is wrong with one request
                            or Destination.
                          properties:
                            kind:
                              description: Kind is Request or Destination.
                              type: string
                            message:
                              description: Message gives the cause.
                              type: string
                            name:
                              description: Name is a request's namespace/name, or
                                a Destination's name.
                              type: string
                          required:
                          - kind
                          - message
                          - name
                          type: object
                        type: array
                      id:
                        description: ID tells this rollout from earlier ones.
                        type: string
                      latest:
                        description: Latest is the Promise's version.
                        type: string
                      message:
                        description: Message says what it waits for, or why it has
                          halted.
                        type: string
                      passedOver:
                        description: PassedOver lists up to 20 that cannot move, or
                          that were failing before they moved.
                        items:
                          description: RolloutIssue is what is wrong with one request
                            or Destination.
                          properties:
                            kind:
                              description: Kind is Request or Destination.
                              type: string
                            message:
                              description: Message gives the cause.
                              type: string
                            name:
                              description: Name is a request's namespace/name, or
                                a Destination's name.
                              type: string
                          required:
                          - kind
                          - message
                          - name
                          type: object
                        type: array
                      phase:
                        description: Phase is Progressing, Paused, Halted, Waiting
                          or Complete.
                        type: string
                      previous:
                        description: Previous is the version that an undo goes back
                          to.
                        type: string
                      proven:
                        description: Proven is true once the target has passed all
                          its batches, and so is what a new request starts at.
                        type: boolean
                      recalled:
                        description: Recalled are the last 8 versions that were undone,
                          or replaced before they had passed. What is at one moves
                          first.
                        items:
                          type: string
                        type: array
                      requests:
                        description: Requests counts those that follow latest.
                        properties:
                          failed:
                            description: Failed is how many of those have failed there.
                            format: int32
                            type: integer
                          ready:
                            description: Ready is how many of those are ready there.
                            format: int32
                            type: integer
                          total:
                            description: Total is how many the rollout is for.
                            format: int32
                            type: integer
                          updated:
                            description: Updated is how many of them have moved to
                              the target.
                            format: int32
                            type: integer
                        required:
                        - failed
                        - ready
                        - total
                        - updated
                        type: object
                      soakingSince:
                        description: SoakingSince is when the last batch was first
                          ready.
                        format: date-time
                        type: string
                      startedAt:
                        description: StartedAt is when this rollout began.
                        format: date-time
                        type: string
                      target:
                        description: Target is the version that is rolled out. It
                          differs from latest in an undo.
                        type: string
                      wave:
                        description: Wave names the one that is under way.
                        type: string
                    required:
                    - definition
                    - id
                    - latest
                    - phase
                    - startedAt
                    - target
                    type: object
                  steps:
                    description: Steps has an entry for each composition and webhook
                      of the workflow.
                    items:
                      description: StepStatus is the state of a composition or webhook,
                        which goes on being evaluated after its workflow has completed.
                      properties:
                        conditions:
                          description: Conditions are those that it has set, as it
                            gave them.
                          items:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          type: array
                        connectionSecret:
                          description: ConnectionSecret names the Secret, beside the
                            request, that holds its connection details.
                          type: string
                        fields:
                          description: Fields are the top-level keys of the status
                            that the step has set.
                          items:
                            type: string
                          type: array
                        finalized:
                          description: Finalized is true once its finalize hook has
                            said so.
                          type: boolean
                        message:
                          description: Message says what it waits for, or why it failed.
                          type: string
                        name:
                          description: Name is the pipeline's.
                          type: string
                        reason:
                          description: Reason is set while the step keeps its object
                            from being ready.
                          type: string
                        workGeneration:
                          description: WorkGeneration is that of the step's Work when
                            it was last evaluated.
                          format: int64
                          type: integer
                      required:
                      - name
                      type: object
                    type: array
                  workers:
                    description: Workers, on a Promise, counts the Destinations of
                      its dependencies.
                    properties:
                      healthy:
                        description: Healthy is how many of those report every object
                          healthy.
                        format: int32
                        type: integer
                      summary:
                        description: Summary has the same in words, for a printer
                          column.
                        type: string
                      total:
                        description: Total is the number of Destinations that they
                          are placed on.
                        format: int32
                        type: integer
                      withoutAgent:
                        description: WithoutAgent is how many have the files, and
                          no agent to report on them.
                        format: int32
                        type: integer
                    required:
                    - healthy
                    - summary
                    - total
                    type: object
                  workflow:
                    description: Workflow records progress, so that a restart repeats
                      nothing.
                    properties:
                      action:
                        description: Action is configure or delete.
                        type: string
                      adoptedAt:
                        description: AdoptedAt is when Troth took over a workflow
                          that Kratix ran, or that was restored. The next periodic
                          run counts from then.
                        format: date-time
                        type: string
                      binding:
                        description: Binding is the version that the request's binding
                          named then.
                        type: string
                      cause:
                        description: Cause says why that run failed, or what is holding
                          it up.
                        type: string
                      dryRun:
                        description: DryRun is true of a request that was created
                          with the label kratix.io/dry-run.
                        type: boolean
                      inputs:
                        description: Inputs is a hash of the spec and Promise that
                          the workflow started from.
                        type: string
                      namespace:
                        description: Namespace is where that run takes place.
                        type: string
                      paused:
                        description: Paused is true when the workflow is to run again
                          once the pause ends.
                        type: boolean
                      round:
                        description: Round is the requestsRound that the Promise had
                          then.
                        type: string
                      run:
                        description: Run is the id of the latest pipeline run, which
                          its Job has as the label troth.dev/run.
                        type: string
                      runs:
                        description: Runs counts the pipeline runs of this object.
                        format: int64
                        type: integer
                      version:
                        description: Version is that of the Promise that a request's
                          workflow started from.
                        type: string
                    type: object
                type: object
              version:
                description: Version is the value of the label kratix.io/promise-version.
                type: string
              workflows:
                description: Workflows is the number of configure pipelines.
                format: int64
                type: integer
              workflowsFailed:
                description: WorkflowsFailed is 1 when one of them has failed.
                format: int64
                type: integer
              workflowsSucceeded:
                description: WorkflowsSucceeded is how many of them have completed
                  in this run.
                format: int64
                type: integer
            type: object
        type: object
        x-kubernetes-validations:
        - message: metadata.name must be at most 63 characters, because it is used
            as a label value
          optionalOldSelf: true
          rule: oldSelf.hasValue() || size(self.metadata.name) <= 63
    served: true
    storage: true
    subresources:
      status: {}
