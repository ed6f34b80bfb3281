{{- with .Values.settings }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: kratix
  namespace: kratix-platform-system
data:
  config: {{ toYaml . | toJson }}
{{- end }}
