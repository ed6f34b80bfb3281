description: A server that grows keeps the storage of its first size.
snapshot: false
expect:
  files: [server/server.yaml]
  status:
    storage: 1Gi
    message: A large server in dev, with 1Gi of storage
