package request

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

var _ = It("gets back from the cache all of a request but its managed fields, even if its status cannot be read", func() {
	for status, ready := range map[string]OmegaMatcher{
		`{"conditions": [{"type": "Ready", "status": "False", "reason": "Mine"}]}`: HaveField("Reason", "Mine"),
		`{"conditions": "none"}`: BeNil(),
	} {
		request := &unstructured.Unstructured{}
		Expect(request.UnmarshalJSON([]byte(`{"apiVersion": "example.com/v1", "kind": "Thing", "metadata": {"name": "a", "managedFields": [{"manager": "kubectl"}]},
			"spec": {"big": 9007199254740993, "share": 0.5, "none": null, "empty": {}, "text": "<é>"}, "status": ` + status + `}`))).To(Succeed())
		want := request.DeepCopy()
		want.SetManagedFields(nil)
		cached, err := compact(request)
		Expect(cached, err).To(And(HaveField("Name", "a"), HaveField("Ready", ready)))
		Expect(compact(cached)).To(BeIdenticalTo(cached))
		Expect(cached.(*Cached).whole()).To(Equal(want))
	}
})
