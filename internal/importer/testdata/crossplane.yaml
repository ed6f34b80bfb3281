apiVersion: apiextensions.crossplane.io/v1
kind: CompositeResourceDefinition
metadata:
  name: xledgers.example.com
spec:
  group: example.com
  names: {kind: XLedger, plural: xledgers}
  claimNames: {kind: Ledger, plural: ledgers}
  connectionSecretKeys: [host, password, port]
  versions:
    - name: v1
      served: true
      referenceable: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [region]
              properties:
                region: {type: string}
                gigabytes: {type: integer, default: 20}
                account: {type: string}
            status:
              type: object
              properties:
                networkID: {type: string}
---
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata:
  name: ledger
spec:
  compositeTypeRef: {apiVersion: example.com/v1, kind: XLedger}
  writeConnectionSecretsToNamespace: vault
  mode: Pipeline
  pipeline:
    - step: patch
      functionRef: {name: function-patch-and-transform}
      input:
        apiVersion: pt.fn.crossplane.io/v1beta1
        kind: Resources
        patchSets:
          - name: common
            patches:
              - {fromFieldPath: spec.region, toFieldPath: spec.forProvider.region}
              - {fromFieldPath: spec.account, toFieldPath: spec.providerConfigRef.name}
        resources:
          - name: SQLServer
            base:
              apiVersion: sql.example.net/v1
              kind: Server
              spec:
                forProvider:
                  networkSelector: {matchControllerRef: true}
            patches:
              - {type: PatchSet, patchSetName: common}
              - fromFieldPath: spec.gigabytes
                toFieldPath: spec.forProvider.megabytes
                transforms: [{type: math, math: {type: Multiply, multiply: 1024}}]
              - fromFieldPath: status.networkID
                toFieldPath: spec.forProvider.network
                policy: {fromFieldPath: Required}
              - fromFieldPath: metadata.uid
                toFieldPath: spec.writeConnectionSecretToRef.name
                transforms: [{type: string, string: {type: Format, fmt: "%s-sql"}}]
              - fromFieldPath: spec.writeConnectionSecretToRef.namespace
              - type: CombineToComposite
                toFieldPath: status.address
                combine:
                  strategy: string
                  string: {fmt: "%s:%d"}
                  variables: [{fromFieldPath: status.atProvider.host}, {fromFieldPath: status.atProvider.port}]
            readinessChecks:
              - {type: MatchString, fieldPath: status.atProvider.state, matchString: Up}
            connectionDetails:
              - {name: host, type: FromFieldPath, fromFieldPath: status.atProvider.host}
              - {name: port, type: FromValue, value: "5432"}
              - {name: password, type: FromConnectionSecretKey, fromConnectionSecretKey: attribute.password}
              - {name: admin, type: FromValue, value: root}
          - name: private-network
            base: {apiVersion: net.example.net/v1, kind: Network}
            patches:
              - {type: PatchSet, patchSetName: common}
              - {type: ToCompositeFieldPath, fromFieldPath: status.atProvider.id, toFieldPath: status.networkID}
    - step: ready
      functionRef: {name: crossplane-contrib-function-auto-ready}
