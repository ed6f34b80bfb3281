apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../crd
  - ../rbac
  - ../manager
  - ../admission
labels:
  - pairs:
      app.kubernetes.io/part-of: troth
  # The pods have it too, so that an upgrade replaces them even if the image keeps its name.
  - includeTemplates: true
    pairs:
      troth.dev/version: 0.1.0-dev
