package agent

import (
	"encoding/json"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
)

func decoded[T any](text string) *T {
	GinkgoHelper()
	value := new(T)
	Expect(yaml.Unmarshal([]byte(text), value)).To(Succeed())
	return value
}

var _ = DescribeTable("an observation is refused",
	func(asked, want string) {
		_, err := parseQuestion(*decoded[api.Observation](asked))
		Expect(err).To(MatchError(ContainSubstring(want)))
	},
	Entry(nil, "{kind: Pod}", "apiVersion"),
	Entry(nil, "{apiVersion: a/b/c, kind: Pod}", "apiVersion"),
	Entry(nil, "{apiVersion: v1}", "exactly one of kind and resource"),
	Entry(nil, "{apiVersion: v1, kind: Pod, resource: pods}", "exactly one of kind and resource"),
	Entry(nil, "{apiVersion: v1, kind: Pod, namespace: a/b}", "not a namespace's name"),
	Entry(nil, `{apiVersion: v1, kind: Pod, names: [""]}`, "empty"),
	Entry(nil, "{apiVersion: v1, kind: Pod, selector: {matchExpressions: [{key: a, operator: Near}]}}", "selector"),
	Entry(nil, `{apiVersion: v1, kind: Pod, namespaceSelector: {matchLabels: {"a b": c}}}`, "namespaceSelector"),
	Entry(nil, "{apiVersion: v1, kind: Pod, fields: [spec.nodeName]}", "JSON pointer"),
)

var _ = DescribeTable("the excerpt of an object",
	func(asked, live, want string) {
		q, err := parseQuestion(*decoded[api.Observation]("{apiVersion: v1, kind: Any, " + asked + "}"))
		Expect(err).NotTo(HaveOccurred())
		object := decoded[unstructured.Unstructured](live)
		before := object.DeepCopy()
		Expect(json.Marshal(q.excerpt(object))).To(MatchYAML(want))
		Expect(object).To(Equal(before))
	},
	Entry("names it", "", "{apiVersion: v1, kind: A, metadata: {name: a, namespace: b, uid: c}, spec: {}}", "{apiVersion: v1, kind: A, metadata: {name: a, namespace: b}}"),
	Entry("joins fields", "fields: [/spec/a, /spec/b/c]", "{kind: A, spec: {a: 1, b: {c: 2, d: 3}}}", "{kind: A, spec: {a: 1, b: {c: 2}}}"),
	Entry("takes a field and a part of it", "fields: [/spec/a, /spec, /spec/b]", "{kind: A, spec: {a: 1, b: 2, c: 3}}", "{kind: A, spec: {a: 1, b: 2, c: 3}}"),
	Entry("adds nothing for a missing field", "fields: [/spec/b/c]", "{kind: A, spec: {b: {}}}", "{kind: A}"),
	Entry("takes a list whole", "fields: [/items/0]", "{kind: A, items: [1, 2]}", "{kind: A, items: [1, 2]}"),
	Entry("unescapes a pointer", "fields: [/a~1b, /~01]", "{kind: A, a/b: 1, ~1: 2, c: 3}", "{kind: A, a/b: 1, ~1: 2}"),
	Entry("has no managed fields", "whole: true", "{kind: A, metadata: {uid: c, managedFields: []}}", "{kind: A, metadata: {uid: c}}"),
	Entry("has no value of a Secret", "whole: true",
		"{apiVersion: v1, kind: Secret, data: {a: Yg==}, metadata: {annotations: {kubectl.kubernetes.io/last-applied-configuration: b}}}",
		"{apiVersion: v1, kind: Secret, metadata: {annotations: {}}}"),
	Entry("has no value of a Secret inside another object", "fields: [/all]", "{kind: A, all: [{kind: Secret, stringData: {a: b}}]}", "{kind: A, all: [{kind: Secret}]}"),
	Entry("masks a Secret's manifest", "whole: true", `{kind: A, text: "{kind: Secret, stringData: {a: b}}"}`, `{kind: A, text: "`+masked+`"}`),
)

var _ = DescribeTable("the update method of a manifest",
	func(kind, annotation string, want api.UpdateMethod) {
		Expect(methodOf(decoded[unstructured.Unstructured]("{apiVersion: v1, kind: " + kind + ", metadata: {annotations: {" + annotation + "}}}"))).To(Equal(want))
	},
	Entry(nil, "Pod", "", api.UpdateInPlace),
	Entry(nil, "Pod", "troth.dev/update-method: Recreate", api.UpdateRecreate),
	Entry(nil, "Namespace", "troth.dev/update-method: OnDelete", api.UpdateOnDelete),
	Entry("never deletes what holds other objects", "Namespace", "troth.dev/update-method: Recreate", api.UpdateInPlace),
)
