package webhook_test

import (
	"errors"
	"net/http"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/troth-platform/troth/lib/manifest"
	"github.com/troth-platform/troth/pipelines"
)

// FuzzReply checks that a reply either changes nothing, or has all of its children published and no others.
func FuzzReply(f *testing.F) {
	f.Add(`{"children":[{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"a"},"data":{"<<":"1"}},{"apiVersion":"v1","kind":"Secret","metadata":{"name":"b"}}]}`)
	f.Add(`{"status":{"n":1,"conditions":[{"type":"A","status":"True","lastTransitionTime":"x"}]},"children":[],"resyncAfterSeconds":1e300}`)
	f.Fuzz(func(t *testing.T, body string) {
		RegisterTestingT(t)
		w := newWorldWith(t.Cleanup)
		w.spec.GenerateSelector = true
		w.settle()
		w.hook("/sync", raw(http.StatusOK, body))
		result, err := w.respec().try()
		if _, transient := errors.AsType[*pipelines.TransientError](err); transient {
			Expect(result).To(BeNil())
			return
		}
		Expect(err).NotTo(HaveOccurred())
		var reply struct {
			Children []struct {
				Kind     string `json:"kind"`
				Metadata struct {
					Name string `json:"name"`
				} `json:"metadata"`
			} `json:"children"`
		}
		Expect(json.Unmarshal([]byte(strings.TrimPrefix(body, "\ufeff")), &reply)).To(Succeed())
		wanted, published := sets.New[string](), sets.New[string]()
		for _, child := range reply.Children {
			wanted.Insert(child.Kind + "/" + child.Metadata.Name)
		}
		if result.Output != nil {
			objects, err := manifest.Parse(result.Output.Files)
			Expect(err).NotTo(HaveOccurred())
			for _, object := range objects {
				published.Insert(object.GetKind() + "/" + object.GetName())
			}
		}
		Expect(published).To(Equal(wanted))
	})
}
