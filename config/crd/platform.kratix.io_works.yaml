---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: works.platform.kratix.io
spec:
  group: platform.kratix.io
  names:
    categories:
    - kratix
    kind: Work
    listKind: WorkList
    plural: works
    singular: work
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: STATUS
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Work holds the output of one pipeline for one object, or a Promise's
          static dependencies.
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
            description: WorkSpec holds files, and the selectors that place them.
            properties:
              definition:
                description: Definition is a hash of the Promise's spec that made
                  the files. Only a dependency that is rolled out in stages has it.
                type: string
              earlier:
                description: Earlier is what Destinations keep until the rollout reaches
                  them.
                items:
                  description: EarlierOutput is what a dependency's Work held before,
                    for the Destinations that a rollout has yet to reach.
                  properties:
                    definition:
                      description: Definition is a hash of the Promise's spec that
                        made it.
                      type: string
                    workloadGroups:
                      description: WorkloadGroups have all their files in Chunks.
                      items:
                        description: WorkloadGroup is a set of files that are placed
                          together.
                        properties:
                          chunks:
                            description: Chunks names, in order, the Chunk objects
                              that hold the files of a large group.
                            items:
                              type: string
                            type: array
                          destinationSelectors:
                            description: DestinationSelectors are merged into one
                              set of labels that a Destination must have.
                            items:
                              description: SourcedSelector is a selector and where
                                it came from.
                              properties:
                                matchExpressions:
                                  description: MatchExpressions must all hold too.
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
                                  maxItems: 64
                                  type: array
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  description: MatchLabels are pairs that a Destination
                                    must all have.
                                  type: object
                                source:
                                  description: Source is promise, promise-workflow
                                    or resource-workflow.
                                  type: string
                              type: object
                            type: array
                          directory:
                            description: Directory is the top-level folder of the
                              output that the group holds, or . for the rest.
                            type: string
                          id:
                            description: ID is the hex MD5 of the directory.
                            type: string
                          keep:
                            description: Keep lists the kinds that stay on the worker
                              when they leave the files.
                            items:
                              type: string
                            type: array
                          observations:
                            description: Observations are what the Destination's agent
                              is to report.
                            items:
                              description: Observation asks a Destination's agent
                                about objects on its worker. It has a kind or a resource.
                              properties:
                                apiVersion:
                                  description: APIVersion is the objects'.
                                  type: string
                                fields:
                                  description: Fields are JSON pointers, through maps
                                    only, to what is reported beside the kind, namespace
                                    and name.
                                  items:
                                    type: string
                                  type: array
                                id:
                                  description: ID names the answer, and is unique
                                    in its group.
                                  type: string
                                kind:
                                  description: Kind is the objects'.
                                  type: string
                                names:
                                  description: Names keeps to objects with these names.
                                  items:
                                    type: string
                                  type: array
                                namespace:
                                  description: Namespace keeps to one namespace. A
                                    kind that has none ignores it.
                                  type: string
                                namespaceSelector:
                                  description: NamespaceSelector keeps to namespaces
                                    with these labels.
                                  properties:
                                    matchExpressions:
                                      description: matchExpressions is a list of label
                                        selector requirements. The requirements are
                                        ANDed.
                                      items:
                                        description: |-
                                          A label selector requirement is a selector that contains values, a key, and an operator that
                                          relates the key and values.
                                        properties:
                                          key:
                                            description: key is the label key that
                                              the selector applies to.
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
                                own:
                                  description: Own keeps to the objects of this group,
                                    with those that have left its files and are not
                                    yet gone.
                                  type: boolean
                                resource:
                                  description: Resource is the plural of their kind.
                                  type: string
                                secretKeys:
                                  description: SecretKeys are the keys of a Secret's
                                    data that are reported, encrypted for the platform.
                                    No other ever is.
                                  items:
                                    type: string
                                  type: array
                                selector:
                                  description: Selector keeps to objects with these
                                    labels.
                                  properties:
                                    matchExpressions:
                                      description: matchExpressions is a list of label
                                        selector requirements. The requirements are
                                        ANDed.
                                      items:
                                        description: |-
                                          A label selector requirement is a selector that contains values, a key, and an operator that
                                          relates the key and values.
                                        properties:
                                          key:
                                            description: key is the label key that
                                              the selector applies to.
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
                                whole:
                                  description: Whole reports every field.
                                  type: boolean
                              required:
                              - apiVersion
                              - id
                              type: object
                            type: array
                          sealedWith:
                            description: SealedWith names the platform key that hides
                              those of the files that hold Secrets.
                            type: string
                          workloads:
                            description: Workloads holds the files of a small group.
                            items:
                              description: Workload is one file.
                              properties:
                                content:
                                  description: Content is compressed with gzip and
                                    then encoded in standard base64.
                                  type: string
                                filepath:
                                  description: Filepath is relative to /kratix/output.
                                  type: string
                              type: object
                            type: array
                        type: object
                      type: array
                  type: object
                type: array
              lastExecutionTimestamp:
                description: LastExecutionTimestamp is when the pipeline last ran.
                format: date-time
                type: string
              promiseName:
                description: PromiseName is the Promise that the files come from.
                type: string
              resourceName:
                description: ResourceName is the request. Empty makes the Work a dependency,
                  which goes to every match.
                type: string
              stepState:
                description: StepState is what a composition or webhook remembers
                  of these files.
                type: string
              workloadGroups:
                description: WorkloadGroups are placed independently.
                items:
                  description: WorkloadGroup is a set of files that are placed together.
                  properties:
                    chunks:
                      description: Chunks names, in order, the Chunk objects that
                        hold the files of a large group.
                      items:
                        type: string
                      type: array
                    destinationSelectors:
                      description: DestinationSelectors are merged into one set of
                        labels that a Destination must have.
                      items:
                        description: SourcedSelector is a selector and where it came
                          from.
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
                            description: MatchLabels are pairs that a Destination
                              must all have.
                            type: object
                          source:
                            description: Source is promise, promise-workflow or resource-workflow.
                            type: string
                        type: object
                      type: array
                    directory:
                      description: Directory is the top-level folder of the output
                        that the group holds, or . for the rest.
                      type: string
                    id:
                      description: ID is the hex MD5 of the directory.
                      type: string
                    keep:
                      description: Keep lists the kinds that stay on the worker when
                        they leave the files.
                      items:
                        type: string
                      type: array
                    observations:
                      description: Observations are what the Destination's agent is
                        to report.
                      items:
                        description: Observation asks a Destination's agent about
                          objects on its worker. It has a kind or a resource.
                        properties:
                          apiVersion:
                            description: APIVersion is the objects'.
                            type: string
                          fields:
                            description: Fields are JSON pointers, through maps only,
                              to what is reported beside the kind, namespace and name.
                            items:
                              type: string
                            type: array
                          id:
                            description: ID names the answer, and is unique in its
                              group.
                            type: string
                          kind:
                            description: Kind is the objects'.
                            type: string
                          names:
                            description: Names keeps to objects with these names.
                            items:
                              type: string
                            type: array
                          namespace:
                            description: Namespace keeps to one namespace. A kind
                              that has none ignores it.
                            type: string
                          namespaceSelector:
                            description: NamespaceSelector keeps to namespaces with
                              these labels.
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
                          own:
                            description: Own keeps to the objects of this group, with
                              those that have left its files and are not yet gone.
                            type: boolean
                          resource:
                            description: Resource is the plural of their kind.
                            type: string
                          secretKeys:
                            description: SecretKeys are the keys of a Secret's data
                              that are reported, encrypted for the platform. No other
                              ever is.
                            items:
                              type: string
                            type: array
                          selector:
                            description: Selector keeps to objects with these labels.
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
                          whole:
                            description: Whole reports every field.
                            type: boolean
                        required:
                        - apiVersion
                        - id
                        type: object
                      type: array
                    sealedWith:
                      description: SealedWith names the platform key that hides those
                        of the files that hold Secrets.
                      type: string
                    workloads:
                      description: Workloads holds the files of a small group.
                      items:
                        description: Workload is one file.
                        properties:
                          content:
                            description: Content is compressed with gzip and then
                              encoded in standard base64.
                            type: string
                          filepath:
                            description: Filepath is relative to /kratix/output.
                            type: string
                        type: object
                      type: array
                  type: object
                type: array
            type: object
          status:
            description: WorkStatus is the state of a Work.
            properties:
              conditions:
                description: Conditions holds ScheduleSucceeded, and Ready, which
                  is True once the files are written.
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
              destinations:
                description: Destinations says how the files fare on each Destination.
                  An entry with no name is for groups that have none.
                items:
                  description: Delivery is the state of output on one Destination.
                  properties:
                    chosen:
                      description: Chosen says why this Destination was chosen, if
                        a placement policy or a move had a say.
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
                      description: Name is the Destination's. It is empty while none
                        matches.
                      type: string
                    objects:
                      description: Objects counts the output's objects, as the Destination's
                        agent reports them.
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
                      description: Ready is true when the output is healthy on the
                        worker, or written where no agent reports.
                      type: boolean
                    revision:
                      description: Revision is the commit, or a bucket's content hash,
                        that wrote the output.
                      type: string
                    state:
                      description: State says how far the output has come.
                      type: string
                  required:
                  - ready
                  - state
                  type: object
                type: array
              observedGeneration:
                description: ObservedGeneration is the generation that this status
                  describes.
                format: int64
                type: integer
              workPlacements:
                description: WorkPlacements is the number of groups.
                type: integer
              workPlacementsCreated:
                description: WorkPlacementsCreated is the number of groups that are
                  placed.
                type: integer
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
