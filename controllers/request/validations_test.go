package request

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
)

var _ = DescribeTable("the rule that a converted request breaks",
	func(ctx SpecContext, rules, spec, want string) {
		var schema apiextensionsv1.JSONSchemaProps
		Expect(utilyaml.Unmarshal([]byte(`{type: object, properties: {spec: {type: object, x-kubernetes-validations: `+rules+`,
  properties: {replicas: {type: integer}, zone: {type: string, default: north}}}}}`), &schema)).To(Succeed())
		request := &unstructured.Unstructured{}
		Expect(utilyaml.Unmarshal([]byte(`{apiVersion: example.com/v1, kind: Thing, spec: `+spec+`}`), &request.Object)).To(Succeed())
		for range 2 {
			Expect(brokenRule(ctx, request, &schema)).To(Equal(want))
		}
	},
	Entry("is none if there are no rules", `[]`, `{replicas: 9}`, ""),
	Entry("is none if all hold", `[{rule: self.replicas < 5}]`, `{replicas: 4}`, ""),
	Entry("is named by its field and message", `[{rule: self.replicas < 5, message: too many}]`, `{replicas: 9}`, "spec: too many"),
	Entry("sees the defaults", `[{rule: self.zone == 'north'}]`, `{}`, ""),
	Entry("may be one that cannot be evaluated", `[{rule: self.replicas < 5}]`, `{}`, "spec: no such key: replicas evaluating rule: self.replicas < 5"),
	Entry("is the same of several", `[{rule: "false", message: b}, {rule: "false", message: a}]`, `{}`, "spec: a"),
	Entry("is never one about a change", `[{rule: self != oldSelf}, {rule: oldSelf.hasValue(), optionalOldSelf: true}]`, `{}`, ""),
)
