{{- $values := .Values }}
{{- range $path, $_ := .Files.Glob "manifests/*.yaml" }}
  {{- $object := $.Files.Get $path | fromYaml }}
  {{- $annotations := dict }}

  {{- /* Deleting these would delete every Promise, and the platform's keys. */}}
  {{- if has $object.kind (list "CustomResourceDefinition" "Namespace") }}
    {{- $annotations = dict "helm.sh/resource-policy" "keep" }}
  {{- else if eq $object.kind "ServiceAccount" }}
    {{- $annotations = $values.serviceAccountAnnotations }}
  {{- end }}
  {{- with $annotations }}
    {{- $_ := merge $object.metadata (dict "annotations" .) }}
  {{- end }}

  {{- if eq $object.kind "Deployment" }}
    {{- $pod := $object.spec.template }}
    {{- $manager := first $pod.spec.containers }}
    {{- $_ := set $object.spec "replicas" $values.replicas }}
    {{- $_ := set $manager "image" $values.image }}
    {{- $_ := set $manager "env" (concat $manager.env (default list $values.env)) }}
    {{- $_ := mergeOverwrite $manager.resources (default dict $values.resources) }}
    {{- range $field := list "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- with get $values $field }}
        {{- $_ := set $pod.spec $field . }}
      {{- end }}
    {{- end }}
    {{- with $values.podAnnotations }}
      {{- $_ := merge $pod.metadata (dict "annotations" (deepCopy .)) }}
    {{- end }}
    {{- with $values.settings }}
      {{- $_ := merge $pod.metadata (dict "annotations" (dict "troth.dev/settings" (toYaml . | sha256sum))) }}
    {{- end }}
  {{- end }}

  {{- /* Helm makes the release's own namespace itself. */}}
  {{- if not (and (eq $object.kind "Namespace") (eq $object.metadata.name $.Release.Namespace)) }}
---
{{ toYaml $object }}
  {{- end }}
{{- end }}
