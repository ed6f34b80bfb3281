---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: approvals.platform.troth.dev
spec:
  group: platform.troth.dev
  names:
    kind: Approval
    listKind: ApprovalList
    plural: approvals
    singular: approval
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.promise
      name: Promise
      type: string
    - jsonPath: .spec.request
      name: Request
      type: string
    - jsonPath: .spec.generation
      name: Generation
      type: integer
    - jsonPath: .spec.approver
      name: Approver
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          Approval lets one generation of a request in its namespace go ahead. Creating one takes the verb approve on the
          request's Promise. It is deleted with its request.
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
            description: ApprovalSpec says what is approved, and by whom.
            properties:
              approver:
                description: Approver must be the user who creates the Approval.
                maxLength: 1024
                type: string
              digest:
                description: Digest is its status.troth.approval.digest.
                maxLength: 64
                type: string
              generation:
                description: Generation is the one that is approved.
                format: int64
                type: integer
              promise:
                description: Promise is the request's.
                maxLength: 63
                minLength: 1
                type: string
              request:
                description: Request is its name.
                maxLength: 63
                minLength: 1
                type: string
              uid:
                description: UID is its UID.
                type: string
            required:
            - approver
            - digest
            - generation
            - promise
            - request
            - uid
            type: object
            x-kubernetes-validations:
            - message: spec is immutable
              rule: self == oldSelf
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources: {}
