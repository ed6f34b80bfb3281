---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: placementreports.platform.troth.dev
spec:
  group: platform.troth.dev
  names:
    kind: PlacementReport
    listKind: PlacementReportList
    plural: placementreports
    singular: placementreport
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .report.placement
      name: Placement
      type: string
    - jsonPath: .report.state
      name: State
      type: string
    - jsonPath: .report.message
      name: Message
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          PlacementReport is an agent's account of one placement on its worker. It is
          named by the placement's id, in the Destination's namespace on the platform.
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
          report:
            description: Report is the content of a PlacementReport.
            properties:
              answers:
                description: Answers holds, as versioned JSON, the replies to the
                  index's observations. A Secret's values in it are encrypted.
                maxLength: 524288
                type: string
              digest:
                description: Digest is that of the index which the agent acted on.
                maxLength: 128
                type: string
              inventory:
                description: Inventory lists, as JSON, the objects whose removal an
                  agent in the mode observe has yet to see.
                maxLength: 786432
                type: string
              message:
                description: Message names the first object that is not healthy, and
                  why. A healthy report may hold a remark.
                maxLength: 2048
                type: string
              objects:
                description: Objects is the number of objects in the placement.
                format: int32
                type: integer
              placement:
                description: Placement is the WorkPlacement, as namespace/name.
                maxLength: 320
                type: string
              readyObjects:
                description: ReadyObjects is how many of them are healthy.
                format: int32
                type: integer
              serial:
                description: Serial is the highest that the agent has acted on. It
                  passes over an index with a lower one.
                format: int64
                type: integer
              state:
                description: State is the health of the objects.
                enum:
                - Progressing
                - Healthy
                - Failed
                - Removed
                type: string
            required:
            - digest
            - state
            type: object
        required:
        - report
        type: object
    served: true
    storage: true
    subresources: {}
