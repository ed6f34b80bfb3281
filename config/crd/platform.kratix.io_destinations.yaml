---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: destinations.platform.kratix.io
spec:
  group: platform.kratix.io
  names:
    categories:
    - kratix
    kind: Destination
    listKind: DestinationList
    plural: destinations
    shortNames:
    - dest
    - dests
    singular: destination
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.stateStoreRef.kind
      name: StateStoreKind
      type: string
    - jsonPath: .spec.stateStoreRef.name
      name: StateStoreName
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="AgentConnected")].reason
      name: Agent
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Destination is a worker's folder in a state store. Its labels
          decide what is placed there.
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
            description: DestinationSpec says where a worker's files go.
            properties:
              agent:
                description: |-
                  Agent declares that troth agent serves this Destination. Requests placed
                  here are then Ready only once it reports their objects healthy.
                type: object
              allowedNamespaces:
                description: AllowedNamespaces are the only namespaces whose requests
                  may be placed here. Empty allows all.
                items:
                  maxLength: 63
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                  type: string
                maxItems: 1000
                type: array
                x-kubernetes-list-type: set
              capacity:
                description: Capacity bounds the requests that are placed here.
                properties:
                  requests:
                    description: Requests is the most that may have output there.
                      Lowering it moves none.
                    format: int32
                    minimum: 0
                    type: integer
                required:
                - requests
                type: object
              cleanup:
                default: none
                description: 'Cleanup says what happens to the files when the Destination
                  is deleted: none are removed, or all.'
                enum:
                - none
                - all
                type: string
              drain:
                description: 'Drain moves its requests elsewhere, if their Promises
                  allow that. Write it as `drain: {}`.'
                properties:
                  maxUnavailable:
                    anyOf:
                    - type: integer
                    - type: string
                    description: 'MaxUnavailable is how many requests may be on the
                      move at once: a number, or a percentage of those that are left.
                      The default is 1.'
                    maxLength: 4
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be at least 1, or a percentage from 1% to 100%
                      rule: 'type(self) == int ? self >= 1 : self.matches(''^([1-9][0-9]?|100)%$'')'
                type: object
              encryption:
                description: Encryption has Secrets written to the store in SOPS format.
                  Without it they are written as they are.
                properties:
                  agentKey:
                    description: AgentKey has the agent make a key on the worker,
                      whose public half is one more recipient.
                    properties:
                      generation:
                        default: 1
                        description: Generation rotates the key when it is raised.
                        format: int64
                        minimum: 1
                        type: integer
                    type: object
                  recipients:
                    description: Recipients are age public keys.
                    items:
                      maxLength: 128
                      type: string
                    maxItems: 16
                    type: array
                    x-kubernetes-list-type: set
                type: object
              filepath:
                default:
                  mode: nestedByMetadata
                description: Filepath chooses the layout of the files.
                properties:
                  filename:
                    description: Filename names the one file of the aggregatedYAML
                      layout. The default is aggregated.yaml.
                    type: string
                  mode:
                    default: nestedByMetadata
                    description: Mode cannot be changed.
                    enum:
                    - nestedByMetadata
                    - aggregatedYAML
                    - none
                    type: string
                    x-kubernetes-validations:
                    - message: filepath.mode is immutable
                      rule: self == oldSelf
                type: object
              initWorkloads:
                default: {}
                description: InitWorkloads controls the two canary files, which make
                  the folders exist for Flux or Argo CD.
                properties:
                  enabled:
                    default: true
                    description: Enabled writes the canaries.
                    type: boolean
                type: object
              path:
                description: Path is the folder below the store's path. Use . for
                  the store's root.
                maxLength: 512
                minLength: 1
                type: string
                x-kubernetes-validations:
                - message: must not contain .. or .git
                  rule: '!self.matches(''(?i)(^|/)([.][.]|[.]git)(/|$)'')'
              stateStoreRef:
                description: StateStoreRef names the store.
                properties:
                  kind:
                    description: Kind is GitStateStore or BucketStateStore.
                    enum:
                    - GitStateStore
                    - BucketStateStore
                    type: string
                  name:
                    description: Name is the store's.
                    minLength: 1
                    type: string
                required:
                - kind
                - name
                type: object
              strictMatchLabels:
                description: StrictMatchLabels keeps output with no selectors away
                  from a Destination that has labels.
                type: boolean
              unschedulable:
                description: 'Unschedulable cordons the Destination: it gets no further
                  requests, and still gets dependencies.'
                type: boolean
            required:
            - path
            - stateStoreRef
            type: object
            x-kubernetes-validations:
            - fieldPath: .encryption
              message: sops cannot decrypt the one file that the layout aggregatedYAML
                joins from many; remove spec.encryption, or use another layout
              reason: FieldValueForbidden
              rule: '!has(self.encryption) || self.filepath.mode != ''aggregatedYAML'''
            - fieldPath: .encryption.agentKey
              message: only an agent can make this key; set spec.agent, or list a
                key in spec.encryption.recipients
              reason: FieldValueForbidden
              rule: '!has(self.encryption) || !has(self.encryption.agentKey) || has(self.agent)'
          status:
            description: DestinationStatus is the state of a Destination.
            properties:
              agent:
                description: Agent tells the Destination's agent where to report and
                  when to pull.
                properties:
                  keyGeneration:
                    description: KeyGeneration is the generation of that key.
                    format: int64
                    type: integer
                  namespace:
                    description: Namespace is where the agent writes its PlacementReports.
                    type: string
                  recipient:
                    description: Recipient is the public half of the agent's newest
                      key.
                    type: string
                  revision:
                    description: Revision changes after each write to the Destination's
                      folder.
                    type: string
                required:
                - namespace
                type: object
              conditions:
                description: Conditions holds Ready, SecretsEncrypted, AgentConnected
                  if there is an agent, and Drained during a drain.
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
              drain:
                description: Drain says what a drain has yet to move.
                properties:
                  moving:
                    description: Moving is how many are on the move.
                    format: int32
                    type: integer
                  requests:
                    description: Requests lists up to 100 of those that are moving
                      or staying.
                    items:
                      description: DrainedRequest is how one request fares in a drain.
                      properties:
                        message:
                          description: Message says what its move waits for, or why
                            it stays.
                          type: string
                        moving:
                          description: Moving is false if it stays.
                          type: boolean
                        name:
                          description: Name is its namespace/name.
                          type: string
                        promise:
                          description: Promise is the request's.
                          type: string
                      required:
                      - message
                      - moving
                      - name
                      - promise
                      type: object
                    type: array
                  staying:
                    description: Staying is how many may not move, or have nowhere
                      to go.
                    format: int32
                    type: integer
                  waiting:
                    description: Waiting is how many wait for their turn.
                    format: int32
                    type: integer
                required:
                - moving
                - staying
                - waiting
                type: object
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
