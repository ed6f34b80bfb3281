package rules_test

import (
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/conversion/rules"
)

// FuzzRoundTrip checks that a request comes back as it was, whatever its values are.
func FuzzRoundTrip(f *testing.F) {
	RegisterTestingT(f)
	converter := databases()
	f.Add("small", "pg:16", "a.b/c", int64(80), true)
	f.Add("", "a:b:${c}", "", int64(-1)<<62, false)
	f.Fuzz(func(t *testing.T, size, engine, key string, port int64, far bool) {
		RegisterTestingT(t)
		text, err := json.Marshal(map[string]any{
			"size": size, "engine": engine, "ports": []any{port, 80}, "tags": map[string]any{key: size},
			"users": []any{map[string]any{"name": key, "admin": far}, map[string]any{"name": size}},
		})
		Expect(err).NotTo(HaveOccurred())
		original := request("v1", "{}")
		var spec any
		Expect(json.Unmarshal(text, &spec)).To(Succeed())
		original.Object["spec"] = spec
		there := convert(converter, original, map[bool]string{false: "v2", true: "v3"}[far])
		Expect(convert(converter, there, "v1").Object["spec"]).To(Equal(spec))
	})
}

// FuzzKeptFields checks that no text in the annotations, which a requester can edit, fails a conversion and with it every list.
func FuzzKeptFields(f *testing.F) {
	RegisterTestingT(f)
	converter := databases()
	stored := convert(converter, request("v1", `spec: {size: huge, engine: "a:b:c", legacy: true, team: shop, users: [{name: ann, admin: true}]}`), "v2")
	Expect(stored.GetAnnotations()).NotTo(BeEmpty())
	for key, value := range stored.GetAnnotations() {
		f.Add(key, value)
	}
	f.Fuzz(func(t *testing.T, key, value string) {
		RegisterTestingT(t)
		edited := stored.DeepCopy()
		Expect(unstructured.SetNestedField(edited.Object, value, "metadata", "annotations", key)).To(Succeed())
		Expect(convert(converter, edited, "v1")).To(And(HaveField("GetName()", "orders"), HaveField("GetKind()", "Database"), HaveField("GetLabels()", BeEmpty())))
	})
}

// FuzzRules checks that rules which are accepted lose nothing of a request on its way there and back.
func FuzzRules(f *testing.F) {
	f.Add(`[{"from":"v1","to":"v2","set":{"spec":{"n":"${size(request.spec.text)}"}}},{"from":"v2","to":"v1","set":{"spec":{"text":"${string(request.spec.n)}"}}}]`)
	f.Add(`[{"from":"v1","to":"v2","remove":["spec.team"]},{"from":"v2","to":"v1","set":{"status":{"a":"${request.spec.?n}"}}}]`)
	f.Fuzz(func(t *testing.T, text string) {
		RegisterTestingT(t)
		var conversions []api.Conversion
		crd := apiWith(`{type: object, properties: {text: {type: string}, team: {type: string}}}`, `{type: object, properties: {"n": {type: integer}, team: {type: string}}}`)
		if json.Unmarshal([]byte(text), &conversions) != nil || len(conversions) == 0 || rules.Attach(conversions, crd) != nil {
			return
		}
		converter, err := rules.Of(crd)
		if err != nil {
			return
		}
		original := request("v1", "spec: {text: hello, team: shop}")
		Expect(convert(converter, convert(converter, original, "v2"), "v1").Object["spec"]).To(Equal(original.Object["spec"]))
	})
}
