description: A <b>database</b> for a team.
type: object
properties:
  spec:
    type: object
    required: [owner]
    x-kubernetes-validations:
      - {rule: "self.size != 'small' || self.replicas < 3", message: a small one has at most 2 replicas, fieldPath: .replicas}
    properties:
      owner: {type: string, pattern: "^[a-z]+$", description: The team that <i>pays</i>.}
      size: {type: string, enum: [small, large], default: small}
      replicas: {type: integer, minimum: 1, maximum: 9, default: 1}
      note: {type: string, default: none}
      region:
        type: string
        default: north
        x-kubernetes-validations: [{rule: self == oldSelf, message: it cannot move}]
      backup:
        type: object
        required: [schedule]
        properties:
          schedule: {type: string}
          keepDays: {type: integer, default: 7}
      users:
        type: array
        maxItems: 10
        items:
          type: object
          required: [name]
          properties:
            name:
              type: string
              maxLength: 20
              x-kubernetes-validations: [{rule: "self != 'root'", message: that name is reserved}]
            admin: {type: boolean}
      settings:
        type: object
        additionalProperties: {type: string, maxLength: 5}
      extra: {type: object, x-kubernetes-preserve-unknown-fields: true}
