package rules_test

import (
	"fmt"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/conversion/rules"
)

func TestRules(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Conversion rules")
}

func parse[T any](document string) (value T) {
	GinkgoHelper()
	encoded, err := yaml.YAMLToJSON([]byte(document))
	Expect(err).NotTo(HaveOccurred())
	Expect(json.Unmarshal(encoded, &value)).To(Succeed())
	return value
}

// apiWith has the versions v1, v2 and so on, whose specs have these schemas.
func apiWith(specs ...string) *apiextensionsv1.CustomResourceDefinition {
	GinkgoHelper()
	crd := &apiextensionsv1.CustomResourceDefinition{Spec: apiextensionsv1.CustomResourceDefinitionSpec{Group: "example.com"}}
	for i, spec := range specs {
		crd.Spec.Versions = append(crd.Spec.Versions, parse[apiextensionsv1.CustomResourceDefinitionVersion](fmt.Sprintf(
			`{name: v%d, schema: {openAPIV3Schema: {type: object, properties: {spec: %s, status: {type: object, x-kubernetes-preserve-unknown-fields: true}}}}}`, i+1, spec)))
	}
	return crd
}

// both has the rules for the spec from v1 to v2, and back.
func both(there, back string) string {
	return `[{from: v1, to: v2, set: {spec: {` + there + `}}}, {from: v2, to: v1, set: {spec: {` + back + `}}}]`
}

// versions is an API, and stands in for the API server's defaulting.
type versions struct {
	*rules.Converter

	crd *apiextensionsv1.CustomResourceDefinition
}

// versionsWith takes the properties of each version's spec.
func versionsWith(conversions string, properties ...string) versions {
	GinkgoHelper()
	specs := make([]string, len(properties))
	for i, fields := range properties {
		specs[i] = "{type: object, properties: {" + fields + "}}"
	}
	crd := apiWith(specs...)
	Expect(rules.Attach(parse[[]api.Conversion](conversions), crd)).To(Succeed())
	converter, err := rules.Of(crd)
	Expect(err).NotTo(HaveOccurred())
	return versions{converter, crd}
}

func (v versions) to(version string, from *unstructured.Unstructured) *unstructured.Unstructured {
	GinkgoHelper()
	return convert(v.Converter, from, version)
}

func (v versions) defaulted(request *unstructured.Unstructured) *unstructured.Unstructured {
	request = request.DeepCopy()
	for _, version := range v.crd.Spec.Versions {
		if version.Name == request.GroupVersionKind().Version {
			rules.Default(request.Object, version.Schema.OpenAPIV3Schema)
		}
	}
	return request
}

// databases renames, splits, maps many values to few, reshapes a list, and has fields that only one version holds.
func databases() *rules.Converter { return databasesWith(`{'small': 1, 'large': 3}`) }

func databasesWith(sizes string) *rules.Converter {
	GinkgoHelper()
	crd := apiWith(`{type: object, properties: {
  size: {type: string}, engine: {type: string}, team: {type: string}, legacy: {type: boolean}, note: {type: string, nullable: true},
  ports: {type: array, items: {type: integer}}, tags: {type: object, additionalProperties: {type: string}},
  users: {type: array, items: {type: object, properties: {name: {type: string}, admin: {type: boolean}}}}}}`,
		`{type: object, properties: {
  replicas: {type: integer, default: 1}, team: {type: string}, zone: {type: string, maxLength: 8},
  engine: {type: object, properties: {name: {type: string}, version: {type: string}, tuned: {type: boolean}}},
  ports: {type: array, items: {type: object, properties: {number: {type: integer}, protocol: {type: string}}}},
  tags: {type: object, additionalProperties: {type: string}},
  users: {type: array, items: {type: object, properties: {name: {type: string}, role: {type: string}}}}}}`,
		`{type: object, properties: {replicas: {type: integer}, owner: {type: string}, extra: {type: object, x-kubernetes-preserve-unknown-fields: true}}}`)
	Expect(rules.Attach(parse[[]api.Conversion](`
- from: v1
  to: v2
  set:
    spec:
      replicas: "${`+sizes+`[request.spec.size]}"
      engine: {name: "${request.spec.engine.split(':')[0]}", version: "${request.spec.engine.split(':')[?1]}"}
      ports: "${request.spec.ports.map(port, {'number': port})}"
    status: {endpoint: "${request.status.url}"}
  remove: [status.url]
- from: v2
  to: v1
  set:
    spec:
      size: "${request.spec.replicas > 1 ? 'large' : 'small'}"
      engine: "${request.spec.engine.name + (has(request.spec.engine.version) ? ':' + request.spec.engine.version : '')}"
      ports: "${request.spec.ports.map(port, port.number)}"
    status: {url: "${request.status.endpoint}"}
  remove: [status.endpoint]
- {from: v2, to: v3, set: {spec: {owner: "${request.spec.team}"}}}
- {from: v3, to: v2, set: {spec: {team: "${request.spec.owner}"}}}`), crd)).To(Succeed())
	converter, err := rules.Of(crd)
	Expect(err).NotTo(HaveOccurred())
	return converter
}

func request(version, content string) *unstructured.Unstructured {
	GinkgoHelper()
	made := &unstructured.Unstructured{Object: parse[map[string]any](content)}
	made.SetAPIVersion("example.com/" + version)
	made.SetKind("Database")
	made.SetName("orders")
	return made
}

func convert(converter *rules.Converter, from *unstructured.Unstructured, to string) *unstructured.Unstructured {
	GinkgoHelper()
	before := from.DeepCopy()
	converted, err := converter.Convert(from, to)
	Expect(err).NotTo(HaveOccurred())
	Expect(from).To(Equal(before), "the argument has changed")
	Expect(converted.GetAPIVersion()).To(Equal("example.com/" + to))
	return converted
}

// content is all of a request but its identity, in JSON.
func content(of *unstructured.Unstructured) string {
	GinkgoHelper()
	rest := of.DeepCopy().Object
	for _, key := range []string{"apiVersion", "kind", "metadata"} {
		delete(rest, key)
	}
	encoded, err := json.Marshal(rest)
	Expect(err).NotTo(HaveOccurred())
	return string(encoded)
}
