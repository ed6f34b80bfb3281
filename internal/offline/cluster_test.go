//go:build long

package offline_test

import (
	"maps"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/troth-platform/troth/controllers/admission"
	"github.com/troth-platform/troth/internal/offline"
	"github.com/troth-platform/troth/test/rig"
	"github.com/troth-platform/troth/test/scene"
)

var _ = Describe("an API server with admission", Ordered, ContinueOnFailure, func() {
	var strict client.Client
	BeforeAll(func(ctx SpecContext) {
		cluster := rig.Start(ctx)
		options := cluster.ManagerOptions()
		options.AdmissionAddress, options.AdmissionByURL = "127.0.0.1:0", true
		rig.StartManagerWith(cluster.ManagerConfig(), options)
		Eventually(ctx, admission.Probe).WithArguments(cluster.Client).WithTimeout(scene.Patience).Should(Succeed())
		strict = client.WithFieldValidation(cluster.Client, "Strict")
	})
	// agree has the server try an object. It must refuse what got no result, and otherwise give the same one.
	agree := func(ctx SpecContext, written *offline.Document, predicted *unstructured.Unstructured) {
		GinkgoHelper()
		created := written.DeepCopy()
		created.SetNamespace("default")
		err := strict.Create(ctx, created, client.DryRunAll)
		if predicted == nil {
			Expect(err).To(MatchError(MatchRegexp(`is invalid|denied the request|strict decoding error|cannot be handled`)))
			return
		}
		Expect(err).NotTo(HaveOccurred())
		maps.DeleteFunc(created.Object["metadata"].(map[string]any), func(key string, _ any) bool {
			return key == "uid" || key == "creationTimestamp" || key == "managedFields"
		})
		Expect(predicted.Object).To(Equal(created.Object))
	}

	for _, one := range promiseExamples {
		It("agrees on a Promise with "+one.name, func(ctx SpecContext) {
			written := document(edited(one.text...))
			var predicted *unstructured.Unstructured
			if accepted, _ := offline.AdmitPromise(ctx, written); accepted != nil {
				predicted = accepted.Object
			}
			agree(ctx, written, predicted)
		})
	}

	It("serves the Promise", func(ctx SpecContext) {
		Expect(strict.Create(ctx, document(promise).Unstructured)).To(Succeed())
		Eventually(ctx, func() error {
			return client.NewNamespacedClient(strict, "default").Create(ctx, document(request).Unstructured, client.DryRunAll)
		}).WithTimeout(scene.Patience).Should(Succeed())
	})

	for _, one := range requestExamples {
		It("agrees on a request with "+one.name, func(ctx SpecContext) {
			written := document(request + one.text[0])
			predicted, _ := admitted(promise).API.Create(ctx, written)
			agree(ctx, written, predicted)
		})
	}
})
