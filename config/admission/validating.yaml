# The manager fills in each caBundle. A write that the matchConditions leave out needs no manager.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: troth
webhooks:
  - name: promises.admission.troth.dev
    clientConfig:
      service: {namespace: kratix-platform-system, name: troth-manager, path: /validate/promises}
    rules:
      - {apiGroups: [platform.kratix.io], apiVersions: [v1alpha1], resources: [promises], operations: [CREATE, UPDATE]}
    matchConditions:
      - name: spec-interval-or-staged-version-changes
        expression: >-
          oldObject == null || object.?spec != oldObject.?spec ||
          object.?spec.?rollout.hasValue() &&
          object.metadata.?labels[?'kratix.io/promise-version'] != oldObject.metadata.?labels[?'kratix.io/promise-version'] ||
          object.metadata.?annotations[?'kratix.io/reconciliation-interval'] !=
          oldObject.metadata.?annotations[?'kratix.io/reconciliation-interval']
    admissionReviewVersions: [v1]
    failurePolicy: Fail
    sideEffects: None
    timeoutSeconds: 30
  - name: promiserevisions.admission.troth.dev
    clientConfig:
      service: {namespace: kratix-platform-system, name: troth-manager, path: /validate/promiserevisions}
    rules:
      - {apiGroups: [platform.kratix.io], apiVersions: [v1alpha1], resources: [promiserevisions], operations: [CREATE, UPDATE, DELETE]}
    matchConditions:
      - name: not-the-manager-or-the-garbage-collector
        expression: >-
          !(request.userInfo.username in [
          'system:serviceaccount:kratix-platform-system:kratix-platform-controller-manager',
          'system:serviceaccount:kube-system:generic-garbage-collector', 'system:kube-controller-manager'])
      - name: deletes-or-sets-the-interval
        expression: >-
          object == null ||
          object.metadata.?annotations[?'kratix.io/reconciliation-interval'].hasValue() && (oldObject == null ||
          object.metadata.?annotations[?'kratix.io/reconciliation-interval'] !=
          oldObject.metadata.?annotations[?'kratix.io/reconciliation-interval'])
    admissionReviewVersions: [v1]
    failurePolicy: Fail
    sideEffects: None
    timeoutSeconds: 30
  - name: promisereleases.admission.troth.dev
    clientConfig:
      service: {namespace: kratix-platform-system, name: troth-manager, path: /validate/promisereleases}
    rules:
      - {apiGroups: [platform.kratix.io], apiVersions: [v1alpha1], resources: [promisereleases], operations: [CREATE]}
    admissionReviewVersions: [v1]
    failurePolicy: Fail
    sideEffects: None
    timeoutSeconds: 30
  - name: destinations.admission.troth.dev
    clientConfig:
      service: {namespace: kratix-platform-system, name: troth-manager, path: /validate/destinations}
    rules:
      - {apiGroups: [platform.kratix.io], apiVersions: [v1alpha1], resources: [destinations], operations: [CREATE, UPDATE]}
    matchConditions:
      - name: place-or-keys-change
        expression: >-
          oldObject == null || ['path', 'stateStoreRef', 'filepath', 'encryption'].exists(field,
          object.?spec[?field] != oldObject.?spec[?field])
    admissionReviewVersions: [v1]
    failurePolicy: Fail
    sideEffects: None
    timeoutSeconds: 30
  - name: dryruns.admission.troth.dev
    clientConfig:
      service: {namespace: kratix-platform-system, name: troth-manager, path: /validate/dryruns}
    rules:
      - {apiGroups: [platform.kratix.io], apiVersions: [v1alpha1], resources: [dryruns], operations: [CREATE, UPDATE]}
    matchConditions:
      - name: spec-changes
        expression: >-
          oldObject == null || object.?spec != oldObject.?spec
    admissionReviewVersions: [v1]
    failurePolicy: Fail
    sideEffects: None
    timeoutSeconds: 30
  # It only warns and refuses early, so a deletion needs no manager.
  - name: promise-deletions.admission.troth.dev
    clientConfig:
      service: {namespace: kratix-platform-system, name: troth-manager, path: /validate/promise-deletions}
    rules:
      - {apiGroups: [platform.kratix.io], apiVersions: [v1alpha1], resources: [promises], operations: [DELETE]}
    admissionReviewVersions: [v1]
    failurePolicy: Ignore
    sideEffects: None
    timeoutSeconds: 10
