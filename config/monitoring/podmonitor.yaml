# Every replica is scraped, since any may come to lead.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: troth-manager
spec:
  selector:
    matchLabels:
      control-plane: controller-manager
    matchExpressions:
      - {key: troth.dev/version, operator: Exists}
  podMetricsEndpoints:
    - port: metrics
      interval: 30s
