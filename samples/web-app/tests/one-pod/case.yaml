description: With no host there is no Ingress, and with one pod no disruption budget.
snapshot: false
expect:
  files: [web/deployment.yaml, web/service.yaml]
  status:
    message: 1 of 1 pods are available
    url: null
