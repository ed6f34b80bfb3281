package scene

import (
	"encoding/json"
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/test/shellimage"
)

// prelude gives scripts `field NAME`, which prints a member of the object's spec or status.
const prelude = `field() { sed -n "s/^  $1: //p" /kratix/input/object.yaml; }; cd /kratix/output; `

// Pipeline runs a shell script in /kratix/output, and is not retried.
func Pipeline(name, script string) *api.Pipeline {
	return &api.Pipeline{
		APIVersion: api.GroupVersion.String(), Kind: api.PipelineKind, Metadata: metav1.ObjectMeta{Name: name},
		Spec: api.PipelineSpec{
			Containers: []api.Container{{Name: "script", Image: shellimage.Name, Command: []string{"sh", "-ec", prelude + script}}},
			JobOptions: api.JobOptions{BackoffLimit: new(int32(0))},
		},
	}
}

// PipelineOf is a pipeline with a spec in YAML.
func PipelineOf(name, spec string) *api.Pipeline {
	GinkgoHelper()
	pipeline := &api.Pipeline{APIVersion: api.GroupVersion.String(), Kind: api.PipelineKind, Metadata: metav1.ObjectMeta{Name: name}}
	Expect(yaml.UnmarshalStrict([]byte(spec), &pipeline.Spec)).To(Succeed())
	return pipeline
}

// Steps are pipelines as a Promise holds them.
func Steps(pipelines ...*api.Pipeline) []runtime.RawExtension {
	GinkgoHelper()
	var steps []runtime.RawExtension
	for _, pipeline := range pipelines {
		encoded, err := json.Marshal(pipeline)
		Expect(err).NotTo(HaveOccurred())
		steps = append(steps, runtime.RawExtension{Raw: encoded})
	}
	return steps
}

// Raw is a YAML document as a Promise holds it.
func Raw(document string) runtime.RawExtension {
	GinkgoHelper()
	encoded, err := yaml.YAMLToJSON([]byte(document))
	Expect(err).NotTo(HaveOccurred())
	return runtime.RawExtension{Raw: encoded}
}

// Object is a YAML document as an object of any kind.
func Object(document string) *unstructured.Unstructured {
	GinkgoHelper()
	object := &unstructured.Unstructured{}
	Expect(object.UnmarshalJSON(Raw(document).Raw)).To(Succeed())
	return object
}

// NewPromise describes a Promise, named as the scene, of the kind Thing, whose spec takes any field.
func (s *Scene) NewPromise(configure ...*api.Pipeline) *api.Promise {
	GinkgoHelper()
	crd := Raw(fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: things.%[1]s.example.com}
spec:
  group: %[1]s.example.com
  scope: Namespaced
  names: {kind: Thing, plural: things}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec: {type: object, x-kubernetes-preserve-unknown-fields: true}
`, s.ID))
	return &api.Promise{
		ObjectMeta: metav1.ObjectMeta{Name: s.ID, Labels: map[string]string{api.PromiseVersionLabel: "v1"}},
		Spec: api.PromiseSpec{
			API:                  &crd,
			DestinationSelectors: []api.Selector{{MatchLabels: map[string]string{Key: s.ID}}},
			Workflows:            api.Workflows{Resource: api.WorkflowActions{Configure: Steps(configure...)}},
		},
	}
}

// Promise creates NewPromise(configure...).
func (s *Scene) Promise(configure ...*api.Pipeline) *api.Promise {
	GinkgoHelper()
	promise := s.NewPromise(configure...)
	s.Create(promise)
	return promise
}

// Respec gives a Promise the spec that it has in memory.
func (s *Scene) Respec(promise *api.Promise) {
	GinkgoHelper()
	spec, err := json.Marshal(promise.Spec)
	Expect(err).NotTo(HaveOccurred())
	s.replace(promise, "/spec", spec)
}

// NewRequest describes a Thing in the scene's namespace, with a spec in YAML.
func (s *Scene) NewRequest(name, spec string) *unstructured.Unstructured {
	GinkgoHelper()
	return Object(fmt.Sprintf("{apiVersion: %[1]s.example.com/v1, kind: Thing, metadata: {namespace: %[1]s, name: %[2]s}, spec: %[3]s}", s.ID, name, spec))
}

// Request creates NewRequest(name, spec).
func (s *Scene) Request(name, spec string) *unstructured.Unstructured {
	GinkgoHelper()
	request := s.NewRequest(name, spec)
	s.Create(request)
	return request
}

// Folder is where a pipeline's output for a request lies in the store.
func (s *Scene) Folder(destination, request, pipeline string) string {
	return fmt.Sprintf("%[1]s/resources/%[2]s/%[2]s/%[3]s/%[4]s/5058f/", destination, s.ID, request, pipeline)
}
