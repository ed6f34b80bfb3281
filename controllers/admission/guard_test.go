package admission

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/yaml"
)

var _ = DescribeTable("a schema's faults in a stored request",
	func(ctx SpecContext, fields string, want ...string) {
		var written apiextensionsv1.JSONSchemaProps
		Expect(yaml.UnmarshalStrict(fmt.Appendf(nil, "{type: object, properties: {spec: {type: object, %s}}}", fields), &written)).To(Succeed())
		measure, err := newGauge(&written)
		Expect(err).NotTo(HaveOccurred())
		request := &unstructured.Unstructured{}
		Expect(request.UnmarshalJSON([]byte(`{"apiVersion": "example.com/v1", "kind": "Thing", "spec": {"ports": [80, 443]}, "status": {"host": "a"}}`))).To(Succeed())
		Expect(sets.List(measure.faults(ctx, request))).To(ConsistOf(want))
	},
	Entry("none", "properties: {ports: {type: array, items: {type: integer}}}"),
	Entry("a removed field", "properties: {other: {type: string}}", "spec.ports is removed"),
	Entry("another type", "properties: {ports: {type: array, items: {type: string}}}", "spec.ports[*] is refused (must be of type string)"),
	Entry("a narrower range", "properties: {ports: {type: array, items: {type: integer, minimum: 100}}}", "spec.ports[*] is refused (should be greater than or equal to 100)"),
	Entry("a required field", "x-kubernetes-preserve-unknown-fields: true, required: [size], properties: {size: {type: string}}", "spec.size is required"),
	Entry("one with a default", "x-kubernetes-preserve-unknown-fields: true, required: [size], properties: {size: {type: string, default: small}}"),
	Entry("a rule", "x-kubernetes-validations: [{rule: size(self.ports) < 2, message: one port}], properties: {ports: {type: array, items: {type: integer}}}", "spec is refused (one port)"),
)
