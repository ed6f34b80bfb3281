package faults

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/pipelines/bundle"
	"github.com/troth-platform/troth/test/scene"
)

const (
	// workloads is the namespace of all that is delivered, on either worker.
	workloads = "workloads"
	// poolNamespace is the pipelineNamespace of the Promise pool.
	poolNamespace = "pool-pipelines"
	// stampKey is in an object's annotations, which are never encrypted, and in its data.
	stampKey = "stamp"

	// deleteStage stands for the delete pipeline.
	deleteStage = 9
	bulkBytes   = 600 << 10
)

func kindOf(promise string) schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: "faults.example.com", Version: "v1", Kind: strings.ToUpper(promise[:1]) + promise[1:]}
}

func (k requestKey) object() *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(kindOf(k.promise))
	object.SetNamespace(k.namespace)
	object.SetName(k.name)
	return object
}

// manifestOf is an object on one line. Its arguments may hold a composition's expressions.
func manifestOf(name, stamp string, secret bool) string {
	kind, field := "ConfigMap", "data"
	if secret {
		kind, field = "Secret", "stringData"
	}
	return fmt.Sprintf(`{apiVersion: v1, kind: %s, metadata: {namespace: %s, name: "%s", annotations: {%[5]s: "%[6]s"}}, %[4]s: {%[5]s: "%[6]s"}}`,
		kind, workloads, name, field, stampKey, stamp)
}

// fileOf is what a container pipeline writes for one part.
func fileOf(key requestKey, s stamp) (name string, content []byte) {
	object := strings.Join([]string{key.promise, key.namespace, key.name, s.part}, "-")
	text := manifestOf(object, s.String(), s.part == secretPart) + "\n"
	if s.part == bulkPart {
		noise := make([]byte, bulkBytes)
		_, _ = rand.NewChaCha8([32]byte{byte(s.rev)}).Read(noise) //nolint:gosec // Any bits will do.
		text += "# " + base64.StdEncoding.EncodeToString(noise) + "\n"
	}
	return fmt.Sprintf("%s-%d.yaml", object, s.stage), []byte(text)
}

// resultOf is what a container pipeline leaves behind.
func resultOf(key requestKey, asked spec, version, stage int) *bundle.Bundle {
	result := &bundle.Bundle{Output: map[string][]byte{}, Metadata: map[string][]byte{}}
	for _, s := range asked.stamps(version) {
		if s.stage == stage {
			name, content := fileOf(key, s)
			result.Output[name] = content
			result.Metadata[bundle.SelectorsFile] = fmt.Appendf(nil, "- matchLabels: {zone: %s}\n", asked.Zone)
		}
	}
	return result
}

// promiseAt describes a Promise whose first pipeline is named by the number of times that it was renamed.
func promiseAt(promise string, version, renames int, policies bool) *unstructured.Unstructured {
	first := []string{"render", "build"}[renames%2]
	container := func(name string, stage int) string {
		return pipeline(name, fmt.Sprintf(`containers: [{name: make, image: example.com/make, command: [make, "%d", "%d"]}]`, version, stage))
	}
	workflows := map[string]string{
		chain: fmt.Sprintf("resource: {configure: [%s, %s], delete: [%s]}", container(first, 1), container("finish", 2), container("undo", deleteStage)),
		pool:  fmt.Sprintf("config: {pipelineNamespace: %s}, resource: {configure: [%s]}", poolNamespace, container(first, 1)),
		mix:   fmt.Sprintf("resource: {configure: [%s]}", pipeline(first, composition(version))),
	}
	dependencies := map[string]string{chain: manifestOf(chain, stamp{version: version, part: chain}.String(), false)}
	var policy string
	if policies {
		policy = policiesOf(promise)
	}
	object := &unstructured.Unstructured{}
	document := fmt.Sprintf(`
apiVersion: %s
kind: Promise
metadata: {name: %[2]s, labels: {%s: v%d}}
spec:
  api:
    apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata: {name: %[2]ss.%[5]s}
    spec:
      group: %[5]s
      scope: Namespaced
      names: {kind: %[6]s, plural: %[2]ss}
      versions:
        - name: v1
          served: true
          storage: true
          schema:
            openAPIV3Schema:
              type: object
              properties:
                spec:
                  type: object
                  properties:
                    rev: {type: integer}
                    zone: {type: string}
                    early: {type: array, maxItems: 8, items: {type: string, maxLength: 8}}
                    late: {type: array, maxItems: 8, items: {type: string, maxLength: 8}}
  dependencies: [%[7]s]
  workflows: {%[8]s}
  %[9]s
`, api.GroupVersion, promise, api.PromiseVersionLabel, version, kindOf(promise).Group, kindOf(promise).Kind,
		dependencies[promise], workflows[promise], policy)
	succeed(object.UnmarshalJSON(scene.Raw(document).Raw))
	return object
}

func pipeline(name, spec string) string {
	return fmt.Sprintf("{apiVersion: %s, kind: Pipeline, metadata: {name: %s}, spec: {%s}}", api.GroupVersion, name, spec)
}

func composition(version int) string {
	template := func(part string) string {
		return manifestOf(mix+"-${request.metadata.namespace}-${request.metadata.name}-"+part,
			fmt.Sprintf("stamp_${string(request.spec.rev)}_%d_1_%s", version, part), part == secretPart)
	}
	return fmt.Sprintf(`compose: {destinationSelectors: [{matchLabels: {zone: "${request.spec.zone}", composes: "true"}}], resources: [
    {id: main, template: %s},
    {id: plain, forEach: [{part: "${request.spec.early.filter(p, p in ['x', 'y'])}"}], template: %s},
    {id: hidden, includeWhen: ["${'secret' in request.spec.early}"], template: %s},
    {id: link, includeWhen: ["${'link' in request.spec.early}"], template: %s}]}`,
		template(mainPart), template("${part}"), template(secretPart),
		strings.Replace(template(linkPart), "data: {stamp", `data: {of: "${main.metadata.uid}", stamp`, 1))
}
