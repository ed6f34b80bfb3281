//go:build long

package agent_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	troth "github.com/troth-platform/troth/api/troth/v1alpha1"
	"github.com/troth-platform/troth/test/storeserver"
)

// updated is the ConfigMap "a", with an update method and further fields.
func updated(method api.UpdateMethod, fields string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: NS, annotations: {%s: %s}}, %s}", api.UpdateMethodAnnotation, method, fields)
}

var _ = Describe("an update method", func() {
	var r *rig
	BeforeEach(func() {
		r = newRig(storeserver.StartGit())
		r.start()
	})
	a := configMap("a", "")
	value := func() string { return r.value("a") }
	settle := func(manifests ...string) {
		GinkgoHelper()
		r.publish(r.asking(ownMaps, manifests...))
		r.awaits("app", troth.ReportHealthy)
	}

	DescribeTable("decides what a new definition does",
		func(method api.UpdateMethod, want string, replaced bool) {
			settle(updated(method, "data: {value: one}"))
			first := r.live(a).GetUID()
			settle(updated(method, "data: {value: two}"))
			Expect(r.answer("own")()).To(lists(And(valued(want), judged(true, true))))
			if replaced {
				Expect(r.live(a).GetUID()).NotTo(Equal(first))
			} else {
				Expect(r.live(a).GetUID()).To(Equal(first))
			}
		},
		Entry(nil, api.UpdateInPlace, "two", false),
		Entry(nil, api.UpdateRecreate, "two", true),
		Entry(nil, api.UpdateOnDelete, "one", false),
	)

	It("OnDelete takes over an object as it is, creates it again once it is deleted, and prunes it", func() {
		r.create(configMap("a", "found"))
		settle(updated(api.UpdateOnDelete, "data: {value: wanted}"))
		r.patch(a, `{"data":{"value":"edited"}}`)
		Eventually(r.answer("own")).Should(lists(And(valued("edited"), judged(true, true))))
		r.delete(a)
		Eventually(value).Should(Equal("wanted"))
		settle()
		Expect(r.live(a)).To(BeNil())
	})

	It("Recreate gets round an immutable field, once a finalizer lets the old object go", func() {
		settle(updated(api.UpdateRecreate, "immutable: true, data: {value: one}"))
		r.patch(a, `{"metadata":{"finalizers":["example.com/hold"]}}`)
		r.publish(r.asking(ownMaps, updated(api.UpdateRecreate, "immutable: true, data: {value: two}")))
		r.awaits("app", troth.ReportProgressing, "example.com/hold")
		Expect(r.answer("own")()).To(lists(And(valued("one"), judged(false, false))))
		r.patch(a, `{"metadata":{"finalizers":null}}`)
		r.awaits("app", troth.ReportHealthy)
		Expect(value()).To(Equal("two"))
	})

	It("Recreate keeps an object whose successor would be refused", func() {
		settle(updated(api.UpdateRecreate, "data: {value: one}"))
		r.publish(r.resource("app", updated(api.UpdateRecreate, `data: {"not a key": two}`)))
		r.awaits("app", troth.ReportFailed, "not a key")
		Expect(value()).To(Equal("one"))
	})

	It("Recreate takes no default, foreign field or restart for a difference, but does an edit", func() {
		pod := `{apiVersion: v1, kind: Pod, metadata: {name: p, namespace: NS, annotations: {troth.dev/update-method: Recreate}},
  spec: {tolerations: [{key: a, operator: Exists}], containers: [{name: c, image: one, ports: [{containerPort: 80}], resources: {limits: {cpu: 0.5}}}]}}`
		r.create("{apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: NS}}")
		r.publish(r.resource("app", pod, configMap("a", "one")))
		r.awaits("app", troth.ReportProgressing, "Pod NS/p")
		first := r.live(pod).GetUID()
		r.stop()
		r.patch(pod, `{"metadata":{"labels":{"added":"by-another"}}}`)
		r.publish(r.resource("app", pod, configMap("a", "two")))
		r.start()
		r.awaits("app", troth.ReportProgressing, "Pod NS/p")
		Expect(r.live(pod).GetUID()).To(Equal(first))

		edited := r.live(pod)
		edited.Object["spec"].(map[string]any)["containers"].([]any)[0].(map[string]any)["image"] = "edited"
		Expect(cluster.Client.Update(GinkgoT().Context(), edited)).To(Succeed())
		Eventually(r.live).WithArguments(pod).Should(And(Not(BeNil()), HaveField("GetUID()", Not(Equal(first)))))
	})

	It("is refused if it is unknown", func() {
		r.publish(r.resource("app", updated("RollingRecreate", "data: {value: one}")))
		r.awaits("app", troth.ReportFailed, "ConfigMap NS/a", "must be InPlace, Recreate or OnDelete")
		Expect(r.live(a)).To(BeNil())
	})
})
