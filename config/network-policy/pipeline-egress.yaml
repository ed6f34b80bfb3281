# Apply this in each namespace that runs pipelines and denies egress by default:
#
#   kubectl apply -n NAMESPACE -f config/network-policy
#
# Do not apply it elsewhere: it would close all other egress of pipelines' pods.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: troth-pipeline-egress
spec:
  podSelector:
    matchExpressions:
      - {key: troth.dev/run, operator: Exists}
  policyTypes: [Egress]
  egress:
    - to:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: kratix-platform-system
          podSelector:
            matchLabels:
              control-plane: controller-manager
      ports:
        - port: 9443
