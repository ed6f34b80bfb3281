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
