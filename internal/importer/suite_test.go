package importer_test

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/internal/importer"
	"github.com/troth-platform/troth/lib/crdschema"
	"github.com/troth-platform/troth/lib/manifest"
	"github.com/troth-platform/troth/pipelines"
	"github.com/troth-platform/troth/pipelines/compose"
)

func TestImporter(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Importing")
}

func testdata(name string) string {
	GinkgoHelper()
	content, err := os.ReadFile("testdata/" + name)
	Expect(err).NotTo(HaveOccurred())
	return string(content)
}

// edited replaces text that must be there.
func edited(text string, pairs ...string) string {
	GinkgoHelper()
	for pair := range slices.Chunk(pairs, 2) {
		Expect(text).To(ContainSubstring(pair[0]))
		text = strings.Replace(text, pair[0], pair[1], 1)
	}
	return text
}

// run imports files named a.yaml, b.yaml and so on.
func run(contents ...string) *importer.Result {
	var files []importer.File
	for i, content := range contents {
		files = append(files, importer.File{Name: fmt.Sprintf("%c.yaml", 'a'+i), Content: []byte(content)})
	}
	return importer.Import(files)
}

func problems(contents ...string) []string {
	GinkgoHelper()
	result := run(contents...)
	Expect(result.Promises).To(BeEmpty())
	return result.Problems
}

func parse(text string) (fields map[string]any) {
	GinkgoHelper()
	raw, err := yaml.YAMLToJSON([]byte(text))
	Expect(err).NotTo(HaveOccurred())
	Expect(json.Unmarshal(raw, &fields)).To(Succeed())
	return fields
}

// like matches a value whose JSON is that of some YAML.
func like(text string) OmegaMatcher { return WithTransform(yaml.Marshal, MatchYAML(text)) }

func part(object map[string]any, path ...string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(object, path...)
	return value
}

// imported is a Promise as it is read back from what was printed.
type imported struct {
	api.Promise
	crd      apiextensionsv1.CustomResourceDefinition
	step     api.PipelineSpec
	warnings []string
}

func promiseOf(contents ...string) *imported {
	GinkgoHelper()
	result := run(contents...)
	Expect(result.Problems).To(BeEmpty())
	GinkgoWriter.Println(string(result.Promises))
	p := &imported{warnings: result.Warnings}
	Expect(yaml.UnmarshalStrict(result.Promises, &p.Promise)).To(Succeed())
	Expect(json.Unmarshal(p.Spec.API.Raw, &p.crd)).To(Succeed())
	steps, err := pipelines.Parse(p.Spec.Workflows.Resource.Configure, nil)
	Expect(err).NotTo(HaveOccurred())
	p.step = steps[0].Spec
	return p
}

func (p *imported) schema() *apiextensionsv1.JSONSchemaProps {
	return p.crd.Spec.Versions[0].Schema.OpenAPIV3Schema
}

// outcome is a composition's evaluation once it has stopped changing.
type outcome struct {
	*pipelines.Evaluation
	// objects are by the id of their resource.
	objects map[string][]map[string]any
}

func (o *outcome) object(id string) map[string]any {
	GinkgoHelper()
	Expect(o.objects[id]).To(HaveLen(1), "%s %s", o.Failure, o.Waiting)
	return o.objects[id][0]
}

// request evaluates the request shop of the namespace team. The worker has what is published, and in onWorker,
// by id, the status that it adds to such an object or the whole of an external one.
func (p *imported) request(spec, onWorker string) *outcome {
	GinkgoHelper()
	request := parse("{metadata: {name: shop, namespace: team, uid: u-1, labels: {tier: gold}}, spec: " + spec + "}")
	request["apiVersion"], request["kind"] = p.crd.Spec.Group+"/"+p.crd.Spec.Versions[0].Name, p.crd.Spec.Names.Kind
	shape, _, err := crdschema.Convert(p.schema())
	Expect(err).NotTo(HaveOccurred())
	defaulting.Default(request, shape)

	composition, faults := compose.Compile(p.step.Compose, compose.Options{Schema: p.schema()}, nil)
	Expect(faults).To(BeEmpty())
	input, o := &pipelines.Input{Object: &unstructured.Unstructured{Object: request}}, &outcome{}
	for range len(p.step.Compose.Resources) + 2 {
		o.Evaluation, err = composition.Evaluate(context.Background(), input)
		Expect(err).NotTo(HaveOccurred())
		o.objects = map[string][]map[string]any{}
		for name, content := range o.Output.Files {
			found, err := manifest.Parse(map[string][]byte{name: content})
			Expect(err).NotTo(HaveOccurred())
			for _, one := range found {
				id := strings.TrimSuffix(name, ".yaml")
				o.objects[id] = append(o.objects[id], one.Object)
			}
		}
		input.Published, input.Worker.Answers = o.Output, o.answers(parse(onWorker))
	}
	return o
}

func (o *outcome) answers(onWorker map[string]any) map[string]pipelines.Answer {
	answers := map[string]pipelines.Answer{}
	for _, question := range o.Output.Observations {
		answer, objects := pipelines.Answer{Kind: question.Kind}, o.objects[question.ID]
		if external, is := onWorker[question.ID].(map[string]any); is && !question.Own {
			objects = append(objects, external)
		}
		for _, fields := range objects {
			object := (&unstructured.Unstructured{Object: fields}).DeepCopy()
			if status := onWorker[question.ID]; status != nil && question.Own {
				object.Object["status"] = status
			}
			answer.Namespaced = object.GetNamespace() != ""
			answer.Objects = append(answer.Objects, pipelines.Observed{Object: object, Applied: true, Healthy: true})
		}
		answers[question.ID] = answer
	}
	return answers
}
