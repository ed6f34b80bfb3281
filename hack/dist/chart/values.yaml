# The manager's image, of the chart's version. Pipelines' pods run it too, so every node must get it without a pull secret.
image: "@IMAGE@"
replicas: 2
# Merged into the manager's requests and limits.
resources: {}
# Further variables of the manager, as in a container.
env: []
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
# For the manager's service account, such as the cloud role that may write to a bucket.
serviceAccountAnnotations: {}
# The platform's settings. If there are any, the chart owns the ConfigMap kratix, and restarts the manager when they change.
settings: {}
