apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: flocks.example.com
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Flock, plural: flocks}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec: {type: object, properties: {birds: {type: integer}}}
---
apiVersion: metacontroller.k8s.io/v1alpha1
kind: CompositeController
metadata:
  name: flock-controller
spec:
  generateSelector: true
  resyncPeriodSeconds: 30
  parentResource: {apiVersion: example.com/v1, resource: flocks, ignoreStatusChanges: true}
  childResources:
    - {apiVersion: v1, resource: pods, updateStrategy: {method: Recreate}}
    - {apiVersion: v1, resource: services}
  hooks:
    sync:
      version: v2
      webhook:
        service: {name: flock, namespace: hooks}
        path: /sync
        timeout: 20s
        etag: {enabled: true}
    finalize:
      webhook:
        url: https://Flock.hooks:443/finalize
        responseUnMarshallMode: strict
  endpointConfigs:
    - host: flock.hooks
      authorization: {secretRef: {name: flock, namespace: hooks, key: token}}
