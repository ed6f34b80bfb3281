---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: workplacements.platform.kratix.io
spec:
  group: platform.kratix.io
  names:
    categories:
    - kratix
    kind: WorkPlacement
    listKind: WorkPlacementList
    plural: workplacements
    shortNames:
    - wp
    - wps
    singular: workplacement
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.targetDestinationName
      name: DESTINATION
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: STATUS
      type: string
    - jsonPath: .status.delivery.state
      name: DELIVERY
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: WorkPlacement puts one group of a Work on one Destination.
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
            description: WorkPlacementSpec refers to a group of a Work, and names
              its Destination.
            properties:
              definition:
                description: Definition is the Work's, or that of the earlier output
                  which the Destination keeps during a rollout.
                type: string
              generation:
                description: Generation is the Work's.
                format: int64
                type: integer
              id:
                description: ID is the group's.
                type: string
              keep:
                description: Keep is the group's, which has to outlast the Work.
                items:
                  type: string
                type: array
              promiseName:
                description: PromiseName is the Work's.
                type: string
              resourceName:
                description: ResourceName is the Work's.
                type: string
              targetDestinationName:
                description: TargetDestinationName is the Destination.
                type: string
              workName:
                description: WorkName is the Work, in this namespace, that holds the
                  files.
                type: string
              workloads:
                description: Workloads holds the files when WorkName is empty.
                items:
                  description: Workload is one file.
                  properties:
                    content:
                      description: Content is compressed with gzip and then encoded
                        in standard base64.
                      type: string
                    filepath:
                      description: Filepath is relative to /kratix/output.
                      type: string
                  type: object
                type: array
            type: object
          status:
            description: WorkPlacementStatus is the state of a WorkPlacement.
            properties:
              conditions:
                description: Conditions holds ScheduleSucceeded, WriteSucceeded and
                  Ready.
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
              delivery:
                description: Delivery says how the files fare in the store and on
                  the worker.
                properties:
                  chosen:
                    description: Chosen says why this Destination was chosen, if a
                      placement policy or a move had a say.
                    type: string
                  message:
                    description: Message gives the deepest cause when the output is
                      not ready, and otherwise any remark.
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
                    description: Ready is true when the output is healthy on the worker,
                      or written where no agent reports.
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
              digest:
                description: Digest is that of the placement's index, which the agent's
                  report must quote.
                type: string
              files:
                description: Files are the paths that the placement holds on a Destination
                  in the layout none.
                items:
                  type: string
                type: array
              observedGeneration:
                description: ObservedGeneration is the generation that this status
                  describes.
                format: int64
                type: integer
              secrets:
                description: Secrets is Encrypted or Clear, if the files that were
                  last written hold any.
                type: string
              versionID:
                description: VersionID is the commit, or a bucket's content hash,
                  that last changed the files.
                type: string
              written:
                description: Written is a hash of what was last written, and where.
                type: string
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
