# For a cluster with the Prometheus Operator: kubectl apply -k config/monitoring
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: kratix-platform-system
resources:
  - podmonitor.yaml
  - rules.yaml
configMapGenerator:
  - name: troth-dashboard
    files: [troth.json=dashboard.json]
    options:
      disableNameSuffixHash: true
      # Grafana's sidecar looks for this label.
      labels: {grafana_dashboard: "1"}
