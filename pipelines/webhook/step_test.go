package webhook_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/pipelines"
)

const (
	oneChild   = "{status: {phase: Up}, children: [{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}]}"
	liveChild  = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: team}}"
	noChildren = "{ConfigMap.v1: {}, Secret.v1: {}, ReplicaSet.apps/v1: {}}"
)

var _ = Describe("a hook", func() {
	var w *world
	BeforeEach(func() { w = newWorld() })

	It("is first called once the worker has answered, with all five fields", func() {
		Expect(w.evaluate().Waiting).To(ContainSubstring("once the worker has reported"))
		Expect(w.calls()).To(BeEmpty())
		w.answer().evaluate()
		heard := w.calls()
		Expect(heard).To(ConsistOf(HaveField("Header", HaveKeyWithValue("Content-Type", ConsistOf("application/json")))))
		Expect(heard[0].Body).To(And(HaveLen(5), HaveKeyWithValue("children", fields(noChildren)), HaveKeyWithValue("related", BeEmpty()),
			HaveKeyWithValue("finalizing", false), HaveKeyWithValue("parent", And(HaveKeyWithValue("kind", "Thing"), Not(HaveKey("status")))),
			HaveKeyWithValue("controller", And(HaveKeyWithValue("kind", "CompositeController"),
				HaveKeyWithValue("spec", HaveKeyWithValue("parentResource", fields("{apiVersion: example.com/v1, resource: things}")))))))
	})

	DescribeTable("finds its children by name, without the platform's marks",
		func(version, parentNamespace string, want ...string) {
			w.spec.Sync.Version = version
			w.input.Object.SetNamespace(parentNamespace)
			w.live["configmaps"] = []string{
				"{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: team, labels: {troth.dev/placement: p}, annotations: {troth.dev/update-method: Recreate}}}",
				"{apiVersion: v1, kind: ConfigMap, metadata: {name: b, namespace: other}}",
			}
			w.settle()
			Expect(w.lastCall()["children"]).To(HaveKeyWithValue("ConfigMap.v1", And(HaveLen(2), HaveKeyWithValue(want[0], fields(liveChild)), HaveKey(want[1]))))
		},
		Entry("in v1", "", "team", "a", "other/b"),
		Entry("in v2", "v2", "team", "team/a", "other/b"),
		Entry("for a parent with no namespace", "v1", "", "team/a", "other/b"),
	)

	It("sees the status that it returned, and is then left alone until something changes", func() {
		w.hook("/sync", replying(oneChild))
		w.settle()
		Expect(w.calls()).To(HaveExactElements(Not(BeZero()), HaveField("Body", HaveKeyWithValue("parent", HaveKeyWithValue("status", fields("{phase: Up, observedGeneration: 1}"))))))
		w.input.Object.SetResourceVersion("77")
		Expect(w.evaluate()).To(Equal(&pipelines.Evaluation{}))
		Expect(w.calls()).To(BeEmpty())

		w.live["configmaps"] = []string{liveChild}
		before := w.input.Published
		Expect(w.answer().evaluate().Output).To(Equal(before))
		Expect(w.calls()).To(HaveLen(1))
	})

	It("is not called for its own status with ignoreStatusChanges", func() {
		w.spec.IgnoreStatusChanges = true
		w.hook("/sync", replying(oneChild))
		w.settle()
		Expect(w.calls()).To(HaveLen(1))
	})

	It("is not called with a request that is behind, nor before its last reply is stored", func() {
		w.hook("/sync", replying(oneChild))
		w.evaluate()
		fresh, behind := w.answer().input.Fresh, errors.New("behind")
		w.input.Fresh = func(context.Context) error { return behind }
		Expect(w.try()).Error().To(MatchError(behind))
		w.input.Fresh = fresh
		first, _ := w.try()
		Expect(w.respec().try()).To(And(HaveField("Status", first.Status), HaveField("Output", first.Output), HaveField("Waiting", Not(BeEmpty()))))
		Expect(w.calls()).To(HaveLen(1))

		By("giving up on a reply that is never stored")
		for range 5 {
			Expect(w.try()).Error().NotTo(HaveOccurred())
		}
		Expect(w.calls()).To(HaveLen(1))
	})

	DescribeTable("is not called, and its children stay",
		func(upset func(), want OmegaMatcher) {
			w.hook("/sync", replying(oneChild))
			w.settle()
			w.calls()
			upset()
			Expect(w.respec().evaluate()).To(And(want, HaveField("Status", BeNil())))
			Expect(w.calls()).To(BeEmpty())
			Expect(w.published("configmaps.yaml")).To(HaveLen(1))
		},
		Entry("while the worker is silent", func() { w.input.Worker.Answers = nil }, HaveField("Waiting", Not(BeEmpty()))),
		Entry("while the worker cannot tell", func() { w.input.Worker.Answers["v1/secrets"] = pipelines.Answer{Problem: "too large"} }, HaveField("Failure", ContainSubstring("v1/secrets: too large"))),
		Entry("while the worker lacks a type", func() { w.input.Worker.Answers["v1/secrets"] = pipelines.Answer{} }, HaveField("Waiting", ContainSubstring("serves v1/secrets"))),
	)

	It("is called again when it asks, and at its period", func() {
		w.spec.ResyncPeriodSeconds = 60
		w.hook("/sync", replying("{resyncAfterSeconds: 1.5}"))
		Expect(w.settle().Again).To(Equal(1500 * time.Millisecond))
		w.calls()
		w.hook("/sync", replying("{}"))
		w.clock.Step(time.Second)
		Expect(w.evaluate().Again).To(Equal(500 * time.Millisecond))
		Expect(w.calls()).To(BeEmpty())
		w.clock.Step(500 * time.Millisecond)
		Expect(w.evaluate().Again).To(Equal(time.Minute))
		Expect(w.calls()).To(HaveLen(1))
	})

	It("is called at a bounded rate if its status never rests", func() {
		var count atomic.Int32
		w.hook("/sync", func(writer http.ResponseWriter, _ *http.Request) {
			_, _ = fmt.Fprintf(writer, `{"status": {"count": %d}}`, count.Add(1))
		})
		for range 10 {
			w.settle()
		}
		Expect(w.calls()).To(HaveLen(20))
		w.clock.Step(w.evaluate().Again)
		w.settle()
		Expect(w.calls()).To(HaveLen(1))
	})

	It("is called once for a dry run, with no children", func() {
		w.hook("/sync", replying(oneChild))
		w.input.DryRun = true
		w.settle()
		Expect(w.calls()).To(ConsistOf(HaveField("Body", HaveKeyWithValue("children", fields(noChildren)))))
		Expect(w.input.Published).To(And(HaveField("Files", HaveKey("configmaps.yaml")), HaveField("Observations", BeEmpty())))
	})

	It("is not called for a dry run if it has something to finalize", func() {
		w.spec.Finalize, w.input.DryRun = &w.spec.Sync, true
		Expect(w.settle().Waiting).To(ContainSubstring("never finalize"))
		Expect(w.calls()).To(BeEmpty())
	})

	Describe("of a request that is being deleted", func() {
		BeforeEach(func() {
			w.hook("/sync", replying(oneChild))
			w.live["configmaps"] = []string{liveChild}
			w.settle()
			w.calls()
			w.input.Deleting = true
		})

		It("is not called unless it finalizes", func() {
			Expect(w.evaluate().Finalized).To(BeTrue())
			Expect(w.calls()).To(BeEmpty())
		})

		It("is called until it has finalized, and its children count meanwhile", func() {
			w.spec.Finalize = w.hook("/finalize", replying("{children: []}"))
			Expect(w.settle()).To(And(HaveField("Finalized", false), HaveField("Removing", ContainSubstring("finalize hook"))))
			Expect(w.calls()).To(HaveEach(And(HaveField("Path", "/finalize"), HaveField("Body", HaveKeyWithValue("finalizing", true)))))
			Expect(w.input.Published.Files).To(BeEmpty())
			w.clock.Step(w.evaluate().Again)
			Expect(w.evaluate().Again).To(Equal(time.Second))
			Expect(w.calls()).To(HaveLen(1))
			w.hook("/finalize", replying("{finalized: true}"))
			clear(w.live)
			Expect(w.settle().Finalized).To(BeTrue())
		})

		DescribeTable("sees no children",
			func(lose func()) {
				w.spec.Finalize, w.input.Worker.Hopeless = w.hook("/finalize", replying("{finalized: true}")), true
				lose()
				Expect(w.evaluate().Finalized).To(BeTrue())
				Expect(w.lastCall()["children"]).To(HaveKeyWithValue("Secret.v1", BeEmpty()))
			},
			Entry("once its output has gone", func() { w.input.Published, w.input.Worker.Answers = nil, nil }),
			Entry("that an abandoned worker cannot tell of", func() { w.input.Worker.Answers["v1/secrets"] = pipelines.Answer{Problem: "too large"} }),
		)

		It("waits for a silent worker, and sees no children on one that is lost", func() {
			w.spec.Finalize = w.hook("/finalize", replying("{finalized: true}"))
			w.input.Worker.Answers = nil
			Expect(w.evaluate().Finalized).To(BeFalse())
			w.input.Worker.Hopeless = true
			Expect(w.evaluate().Finalized).To(BeTrue())
			Expect(w.lastCall()["children"]).To(Equal(fields(noChildren)))
		})
	})

	It("is shown what its customize hook names, which is asked once for each generation", func() {
		w.spec.Customize = w.hook("/customize", replying("{relatedResources: [{apiVersion: v1, resource: namespaces, labelSelector: {matchLabels: {a: b}}}]}"))
		w.live["namespaces"] = []string{"{apiVersion: v1, kind: Namespace, metadata: {name: one}}"}
		w.settle()
		Expect(w.input.Published.Observations).To(ContainElement(api.Observation{
			ID: "related/0", APIVersion: "v1", Resource: "namespaces", Namespace: "team", Whole: true, Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"a": "b"}},
		}))
		heard := w.calls()
		Expect(heard[0]).To(And(HaveField("Path", "/customize"), HaveField("Body", And(HaveLen(2), HaveKey("parent"), HaveKey("controller")))))
		Expect(heard[1:]).To(HaveEach(HaveField("Body", HaveKeyWithValue("related", HaveKeyWithValue("Namespace.v1", HaveKey("one"))))))

		By("not passing off the answer to an earlier rule")
		w.hook("/customize", replying("{relatedResources: [{apiVersion: v1, resource: namespaces, names: [two]}]}"))
		w.respec().evaluate()
		Expect(w.calls()).To(ConsistOf(HaveField("Path", "/customize")))
	})

	DescribeTable("is not called after a customize rule",
		func(rule, cause string) {
			w.spec.Customize = w.hook("/customize", replying("{relatedResources: [{apiVersion: v1, "+rule+"}]}"))
			Expect(w.failure()).To(MatchError(And(ContainSubstring("relatedResources[0]"), ContainSubstring(cause))))
		},
		Entry("with a kind for a resource", "resource: Pod", "plural"),
		Entry("with names and a selector", "resource: pods, names: [a], labelSelector: {}", "cannot go with a selector"),
		Entry("for another namespace in v1", "resource: pods, namespace: other", "version: v2"),
	)
})
