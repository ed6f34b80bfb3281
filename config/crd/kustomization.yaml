apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - platform.kratix.io_bucketstatestores.yaml
  - platform.kratix.io_destinations.yaml
  - platform.kratix.io_dryruns.yaml
  - platform.kratix.io_gitstatestores.yaml
  - platform.kratix.io_healthrecords.yaml
  - platform.kratix.io_promisereleases.yaml
  - platform.kratix.io_promiserevisions.yaml
  - platform.kratix.io_promises.yaml
  - platform.kratix.io_resourcebindings.yaml
  - platform.kratix.io_workplacements.yaml
  - platform.kratix.io_works.yaml
  - platform.troth.dev_approvals.yaml
  - platform.troth.dev_chunks.yaml
  - platform.troth.dev_placementreports.yaml
