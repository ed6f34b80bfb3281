package commands_test

import (
	"fmt"
	"maps"
	"strconv"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/internal/request"
)

func decoded[T any](document string) (value T) {
	GinkgoHelper()
	Expect(yaml.UnmarshalStrict([]byte(document), &value)).To(Succeed())
	return value
}

// ordersWith is the request shop/orders at generation 2, with more members for its metadata and those of its status.
func ordersWith(metadata, status string) *request.Subject {
	GinkgoHelper()
	object := decoded[unstructured.Unstructured](`{apiVersion: example.com/v1, kind: Database,
  metadata: {namespace: shop, name: orders, uid: "1", generation: 2, ` + metadata + `}, status: {` + status + `}}`)
	labels := map[string]string{"kratix.io/promise-name": "db"}
	maps.Copy(labels, object.GetLabels())
	object.SetLabels(labels)
	return request.SubjectOf(request.Address{Kind: schema.FromAPIVersionAndKind("example.com/v1", "Database"), Word: "db"}, &object)
}

// verdictOf is status.troth.ready at generation 2.
func verdictOf(status, reason, message string) string {
	return `ready: {type: Ready, observedGeneration: 2, status: "` + status + `", reason: ` + reason + `, message: ` + strconv.Quote(message) + `}`
}

// pipelinesIn is status.kratix for pipelines such as "render Running".
func pipelinesIn(pipelines ...string) string {
	for i, pipeline := range pipelines {
		name, phase, _ := strings.Cut(pipeline, " ")
		pipelines[i] = "{name: " + name + ", phase: " + phase + "}"
	}
	return "kratix: {workflows: {pipelines: [" + strings.Join(pipelines, ", ") + "]}}"
}

// deliveredAs is the status of a request whose one pipeline has succeeded, and whose output fares like this.
func deliveredAs(ready, destination string, state api.DeliveryState, message string) string {
	return pipelinesIn("render Succeeded") + ", troth: {workflow: {action: configure}, " + verdictOf(ready, string(state), strings.TrimPrefix(destination+": "+message, ": ")) +
		fmt.Sprintf(", destinations: [{name: %q, state: %s, revision: 0123456789abcdef, objects: {ready: 1, total: 2}, message: %q}]}", destination, state, message)
}
