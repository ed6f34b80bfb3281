apiVersion: platform.kratix.io/v1alpha1
kind: Promise
metadata:
  name: blue-green
  labels:
    kratix.io/promise-version: v0.1.0
spec:
  api:
    apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata:
      name: bluegreens.samples.troth.dev
    spec:
      group: samples.troth.dev
      scope: Namespaced
      names:
        kind: BlueGreen
        plural: bluegreens
        singular: bluegreen
      versions:
        - name: v1alpha1
          served: true
          storage: true
          schema:
            openAPIV3Schema:
              description: A web server whose traffic moves to a new release all at once, when all its pods are available.
              type: object
              required: [spec]
              properties:
                spec:
                  description: The release that you want.
                  type: object
                  required: [image]
                  properties:
                    image:
                      description: The server's image.
                      type: string
                      minLength: 1
                    command:
                      description: Replaces the image's own.
                      type: array
                      items:
                        type: string
                    port:
                      description: The port that it listens on.
                      type: integer
                      minimum: 1
                      maximum: 65535
                      default: 8080
                    replicas:
                      description: How many pods to run. Changing only this causes no switch.
                      type: integer
                      minimum: 1
                      maximum: 100
                      default: 2
  workflows:
    resource:
      configure:
        - apiVersion: platform.kratix.io/v1alpha1
          kind: Pipeline
          metadata:
            name: switch
          spec:
            webhook:
              sync:
                url: http://blue-green-hook.blue-green/sync
              generateSelector: true
              childResources:
                - apiVersion: apps/v1
                  resource: deployments
                  updateStrategy:
                    method: InPlace
                - apiVersion: v1
                  resource: services
                  updateStrategy:
                    method: InPlace
