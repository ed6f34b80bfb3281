# The API server checks these itself, so they hold while the manager is down.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: troth-promise-pipelines
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [platform.kratix.io], apiVersions: [v1alpha1], resources: [promises], operations: [UPDATE]}
  matchConditions:
    - name: spec-changes
      expression: object.?spec != oldObject.?spec
    # The role of a Promise's pipeline is marked by the right to use promises/pipeline, which nothing else needs.
    - name: may-be-its-pipeline
      expression: authorizer.group('platform.kratix.io').resource('promises').subresource('pipeline').name(request.name).check('use').allowed()
  validations:
    # The cost limit of an expression allows two checks.
    - expression: >-
        ['patch', 'update'].exists(verb, authorizer.group('platform.kratix.io').resource('promises').check(verb).allowed())
      reason: Forbidden
      message: >-
        a pipeline may not change the spec of its Promise, since that sets the pipeline's rights;
        to allow it, list patch or update on all promises in its rbac.permissions
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: troth-promise-pipelines
spec:
  policyName: troth-promise-pipelines
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: troth-health-records
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [platform.kratix.io], apiVersions: [v1alpha1], resources: [healthrecords], operations: [CREATE, UPDATE]}
  matchConditions:
    - name: data-changes
      expression: oldObject == null || object.?data != oldObject.?data
  variables:
    - name: target
      expression: object.?data.?resourceRef[?'namespace'].orValue('')
  validations:
    - expression: >-
        variables.target in ['', request.namespace] ||
        authorizer.group('platform.kratix.io').resource('healthrecords').namespace(variables.target).check('create').allowed()
      reason: Forbidden
      message: >-
        data.resourceRef.namespace: a record shows in its request's status, so one about another namespace
        needs the right to create healthrecords there; ask for that right, or name a request in the record's own namespace
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: troth-health-records
spec:
  policyName: troth-health-records
  validationActions: [Deny]
---
# Its bindings narrow it to Promises, requests, and the Works and WorkPlacements that a namespace would take with it.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: troth-protection
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: ["*"], apiVersions: ["*"], resources: ["*"], operations: [DELETE]}
  matchConditions:
    - name: is-protected
      expression: oldObject.metadata.?annotations[?'troth.dev/protected'].orValue('false') != 'false'
    - name: is-ours
      expression: request.resource.group == 'platform.kratix.io' || oldObject.?status.?troth.hasValue()
  variables:
    - name: output
      expression: request.resource.group == 'platform.kratix.io' && request.resource.resource in ['works', 'workplacements']
  validations:
    - expression: >-
        variables.output &&
        request.userInfo.username == 'system:serviceaccount:kratix-platform-system:kratix-platform-controller-manager'
      reason: Forbidden
      messageExpression: >-
        variables.output ? 'it is the output of a protected request; remove the annotation troth.dev/protected from that first' :
        'it is protected from deletion; remove its annotation troth.dev/protected first'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: troth-protection
spec:
  policyName: troth-protection
  validationActions: [Deny]
  matchResources:
    resourceRules:
      - {apiGroups: [platform.kratix.io], apiVersions: ["*"], resources: [promises, works, workplacements], operations: [DELETE]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: troth-protection-requests
spec:
  policyName: troth-protection
  validationActions: [Deny]
  matchResources:
    objectSelector:
      matchExpressions:
        - {key: kratix.io/promise-name, operator: Exists}
    excludeResourceRules:
      - {apiGroups: [platform.kratix.io], apiVersions: ["*"], resources: ["*"], operations: [DELETE]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: troth-approvals
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [platform.troth.dev], apiVersions: [v1alpha1], resources: [approvals], operations: [CREATE]}
  validations:
    - expression: >-
        authorizer.group('platform.kratix.io').resource('promises').namespace(request.namespace).name(object.spec.promise).check('approve').allowed()
      reason: Forbidden
      message: approving takes the verb approve on the request's Promise, in its namespace or in all; ask someone who has it
    - expression: object.spec.approver == request.userInfo.username
      reason: Forbidden
      message: spec.approver must be your own user name, which kubectl auth whoami gives
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: troth-approvals
spec:
  policyName: troth-approvals
  validationActions: [Deny]
