//go:build long

package fleet_test

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/names"
	"github.com/troth-platform/troth/test/rig"
	"github.com/troth-platform/troth/test/scene"
	"github.com/troth-platform/troth/workers/agent"
)

func byRuns(status api.TrothStatus) string {
	return fmt.Sprintf("%s, %d runs, ready %s", status.Workflow.Version, status.Workflow.Runs, status.Ready.Status)
}

func byVersion(status api.TrothStatus) string { return status.Workflow.Version }

func (s *stage) rollout(promise *api.Promise) func() *api.RolloutStatus {
	return func() *api.RolloutStatus { return cmp.Or(s.Status(promise).Troth.Rollout, &api.RolloutStatus{}) }
}

func isAt(target string, phase api.RolloutPhase) OmegaMatcher {
	return And(HaveField("Target", target), HaveField("Phase", phase))
}

// broken fails for every request.
func broken() *api.Pipeline { return echo("render", "${string(request.spec.missing)}") }

var _ = Describe("a rollout", func() {
	DescribeTable("halts at a broken version, is undone, and takes a good one to all", func(meanwhile func()) {
		s := newStage()
		s.Destination("dev")
		promise := s.promise("rollout: {batchSize: 10}", echo("render", "one"))
		s.requests(100)

		s.release(promise, "v2", broken())
		meanwhile()
		Expect(troth("rollout", "status", s.ID)).To(says(1, "Halted"))
		Eventually(troth).WithArguments("rollout", "status", s.ID).Should(says(1, "10 of 100 moved, 0 ready, 10 failed", s.ID+"/r00", "missing", "troth rollout undo "+s.ID))
		s.AwaitCause(promise, api.RolloutHaltedReason, "10 failed", s.ID+"/r00")
		Expect(troth("explain", "promise/"+s.ID).Text).To(scene.Mentions("Rollout of v2", "troth rollout undo"))
		meanwhile()
		Consistently(s.tally(byRuns)).Should(Equal(map[string]int{"v1, 1 runs, ready True": 90, "v2, 2 runs, ready False": 10}))

		Expect(troth("rollout", "undo", s.ID)).To(says(0, "from version v2 to v1"))
		meanwhile()
		Expect(troth("rollout", "status", s.ID)).To(says(0, "Version v2 is undone"))
		Expect(s.tally(byRuns)()).To(Equal(map[string]int{"v1, 1 runs, ready True": 90, "v1, 3 runs, ready True": 10}))

		s.release(promise, "v3", echo("render", "three"))
		Eventually(s.tally(byVersion)).Should(HaveKeyWithValue("v3", BeNumerically(">", 20)))
		meanwhile()
		Expect(troth("rollout", "status", s.ID)).To(says(0, "Version v3 is rolled out"))
		Expect(s.tally(byRuns)()).To(Equal(map[string]int{"v3, 2 runs, ready True": 90, "v3, 4 runs, ready True": 10}))
		s.AwaitReady(promise)
	},
		Entry("with one manager", func() {}),
		Entry("with the manager restarted at each step", restartManager),
	)

	It("halts at the deadline of containers that hang, whoever pauses them, and stops them in an undo", func() {
		s := newStage()
		s.Destination("dev")
		promise := s.promise("rollout: {batchSize: 1, progressDeadlineSeconds: 1}", scene.Pipeline("render", "true"))
		requests := s.requests(2)
		s.release(promise, "v2", scene.Pipeline("render", "sleep 3600"))
		s.AwaitCause(promise, api.RolloutHaltedReason, s.ID+"/r00", "not ready within 1s")
		Expect(troth("pause", s.ID+"/r00", "-n", s.ID)).To(says(0))
		Eventually(s.Ready(requests[0])).Should(ContainSubstring(api.PausedReason))
		Consistently(s.tally(byVersion)).Should(Equal(map[string]int{"v1": 1, "v2": 1}))
		Expect(troth("resume", s.ID+"/r00", "-n", s.ID)).To(says(0))
		Expect(troth("rollout", "undo", s.ID)).To(says(0))
		Eventually(s.rollout(promise)).Should(isAt("v1", api.RolloutComplete))
		Expect(s.tally(byRuns)()).To(Equal(map[string]int{"v1, 1 runs, ready True": 1, "v1, 3 runs, ready True": 1}))
	})

	It("goes wave by wave, pauses, and gives way to a newer version", func() {
		s := newStage()
		s.Destination("dev")
		promise := s.promise("rollout: {batchSize: 100%, minReadySeconds: 3600, waves: [{name: early, requestSelector: {matchLabels: {stage: early}}}]}", echo("render", "one"))
		requests := s.requests(4)
		s.Patch(requests[3], `{"metadata": {"labels": {"stage": "early"}}}`)
		Eventually(func() ([]api.ResourceBinding, error) {
			var bindings api.ResourceBindingList
			err := s.Client.List(ctx, &bindings, client.InNamespace(s.ID), client.MatchingLabels{"stage": "early"})
			return bindings.Items, err
		}).Should(HaveLen(1))

		s.release(promise, "v2", echo("render", "two"))
		Eventually(s.rollout(promise)).Should(HaveField("Message", ContainSubstring("Soaking")))
		Expect(s.Status(requests[3]).Troth.Workflow.Version).To(Equal("v2"))
		newcomer := s.Request("new", "{}")
		s.AwaitReady(newcomer)
		Expect(s.tally(byVersion)()).To(Equal(map[string]int{"v1": 4, "v2": 1}))
		Expect(s.Client.Delete(ctx, &api.PromiseRevision{ObjectMeta: metav1.ObjectMeta{Name: s.ID + "-" + names.Hash5("v1")}})).To(MatchError(ContainSubstring(s.ID + "/r00")))

		Expect(troth("rollout", "pause", s.ID)).To(says(0, "paused"))
		Expect(s.change(promise, "v3", func(p *api.Promise) {
			p.Spec.Rollout.MinReadySeconds, p.Spec.Workflows.Resource.Configure = 0, scene.Steps(echo("render", "three"))
		})).To(BeEmpty())
		Expect(troth("rollout", "status", s.ID)).To(says(1, "Rollout of v3", "Paused", "troth rollout resume"))
		Consistently(s.tally(byVersion)).Should(Equal(map[string]int{"v1": 4, "v2": 1}))
		Expect(troth("rollout", "resume", s.ID)).To(says(0, "resumed"))
		Eventually(s.rollout(promise)).Should(And(isAt("v3", api.RolloutComplete), HaveField("Previous", "v1")))
		Expect(s.tally(byRuns)()).To(Equal(map[string]int{"v3, 2 runs, ready True": 4, "v3, 3 runs, ready True": 1}))
	})

	It("starts with the version that adds the policy, outlasts a lost status, and refuses a change within a version", func() {
		s := newStage()
		s.Destination("dev")
		promise := s.promise("{}", echo("render", "one"))
		s.requests(3)
		Expect(s.change(promise, "v2", func(p *api.Promise) {
			p.Spec.Rollout, p.Spec.Workflows.Resource.Configure = &api.Rollout{}, scene.Steps(broken())
		})).To(BeEmpty())
		Eventually(s.rollout(promise)).Should(isAt("v2", api.RolloutHalted))

		stopManager()
		Expect(s.Client.Status().Patch(ctx, promise, client.RawPatch(types.MergePatchType, []byte(`{"status": {"troth": null}}`)))).To(Succeed())
		startManager()
		Eventually(s.rollout(promise)).Should(isAt("v2", api.RolloutHalted))
		Eventually(s.tally(byRuns)).Should(HaveKeyWithValue(MatchRegexp("^v2, .* ready False"), 1))
		Consistently(s.tally(byRuns)).Should(HaveKeyWithValue("v1, 1 runs, ready True", 2))

		for _, version := range []string{"v1", "v2"} {
			Expect(s.change(promise, version, func(p *api.Promise) { p.Spec.Workflows.Resource.Configure = scene.Steps(echo("render", "other")) })).
				Error().To(MatchError(ContainSubstring("exists with another spec")))
		}
	})

	It("is not frozen by a worker that was down, names it, and completes only once that is back and healthy", func() {
		s := newStage()
		s.Destination("up")
		quick := func(options *agent.Options) { options.HeartbeatInterval.Duration = time.Second }
		down, stopAgent := s.worker("down", second, quick)
		promise := s.promise("{rollout: {batchSize: 1}, placement: {prefer: [LeastLoaded]}}", echo("render", "one"))
		s.requests(4)
		stopAgent()
		Eventually(s.tally(func(status api.TrothStatus) string { return status.Ready.Reason })).Should(HaveKeyWithValue("WorkerSilent", 2))

		s.release(promise, "v2", echo("render", "two"))
		Expect(troth("rollout", "status", s.ID)).To(says(1, "Waiting", "2 of 4 moved, 2 ready", "passed over: "+down.Name))
		s.Agent(down, cluster.Config, second.Config, quick)
		Eventually(s.rollout(promise)).Should(isAt("v2", api.RolloutComplete))
		Expect(s.tally(byRuns)()).To(Equal(map[string]int{"v2, 2 runs, ready True": 4}))
		s.Delete(promise)
		s.AwaitGone(promise)
	})

	It("takes dependencies to a Destination at a time, and keeps the others' in repair", func() {
		s := newStage()
		s.worker("dev", second)
		s.Destination("prod")
		dependency := func(key string) string {
			return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %s, name: operator}, data: {%q: yes-please}}", s.ID, key)
		}
		promise := s.promise(fmt.Sprintf("{dependencies: [%s], rollout: {waves: [{name: dev, destinationSelector: {matchLabels: {environment: dev}}}]}}", dependency("one")), echo("render", "one"))
		s.requests(2)
		upgrade := func(version, key string) {
			Expect(s.change(promise, version, func(p *api.Promise) { p.Spec.Dependencies = []runtime.RawExtension{scene.Raw(dependency(key))} })).To(BeEmpty())
		}
		file := func(destination string) string {
			return fmt.Sprintf("%s/dependencies/%[2]s/5058f/static/%[2]s-dependencies.yaml", destination, s.ID)
		}
		holds := func(dev, prod string) OmegaMatcher {
			return And(HaveKeyWithValue(file("dev"), ContainSubstring(dev+":")), HaveKeyWithValue(file("prod"), ContainSubstring(prod+":")))
		}

		upgrade("v2", "no key")
		s.AwaitCause(promise, api.RolloutHaltedReason, "Destination "+s.ID+"-dev", "no key")
		Expect(rig.Texts(s.git.Files)()).To(holds("no key", "one"))
		Expect(s.tally(byVersion)()).To(Equal(map[string]int{"v1": 2}))
		restartManager()
		s.git.Edit(map[string][]byte{file("prod"): []byte("damaged")})
		s.Destination("late")
		Eventually(rig.Texts(s.git.Files)).Should(And(holds("no key", "one"), HaveKeyWithValue(file("late"), ContainSubstring("one:"))))

		Expect(troth("rollout", "undo", s.ID)).To(says(0))
		Expect(troth("rollout", "status", s.ID)).To(says(0, "undone"))
		Expect(rig.Texts(s.git.Files)()).To(holds("one", "one"))
		upgrade("v3", "three")
		Expect(troth("rollout", "status", s.ID)).To(says(0, "3 of 3 moved"))
		Expect(rig.Texts(s.git.Files)()).To(holds("three", "three"))
		Expect(s.tally(byVersion)()).To(Equal(map[string]int{"v3": 2}))
	})
})

var _ = Describe("the schema guard", func() {
	withSpec := func(schema string) func(*api.Promise) {
		return func(promise *api.Promise) {
			var crd apiextensionsv1.CustomResourceDefinition
			var spec apiextensionsv1.JSONSchemaProps
			Expect(errors.Join(json.Unmarshal(promise.Spec.API.Raw, &crd), yaml.UnmarshalStrict([]byte(schema), &spec))).To(Succeed())
			crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"] = spec
			encoded, err := json.Marshal(crd)
			Expect(err).NotTo(HaveOccurred())
			promise.Spec.API = &runtime.RawExtension{Raw: encoded}
		}
	}
	narrower := withSpec("{type: object, required: [owner], properties: {size: {type: integer, maximum: 5}, owner: {type: string}}}")
	start := func(policies string) (*stage, *api.Promise, OmegaMatcher) {
		s := newStage()
		s.Destination("dev")
		promise := s.promise(policies, echo("render", "one"))
		s.AwaitReady(s.Request("big", "{size: 9, owner: a, password: hunter2}"), s.Request("fine", "{size: 1, owner: a}"), s.Request("nobodys", "{size: 1}"))
		return s, promise, And(scene.Mentions("spec.password is removed, in "+s.ID+"/big", "spec.owner is required, in "+s.ID+"/nobodys", "less than or equal to 5"),
			Not(ContainSubstring("/fine")), Not(ContainSubstring("hunter2")))
	}

	It("refuses what would break stored requests, unless an annotation allows that version", func() {
		s, promise, faults := start("rollout: {}")
		s.annotate(promise, api.AllowBreakingAnnotation, "v1")
		Expect(s.change(promise, "v2", narrower)).Error().To(MatchError(faults))
		s.annotate(promise, api.AllowBreakingAnnotation, "v2")
		Expect(s.change(promise, "v2", narrower)).To(BeEmpty())
	})

	It("accepts a new field with a default, which runs no request before its turn and voids no approval", func() {
		s := newStage()
		s.Destination("dev")
		promise := s.promise("{}", echo("render", "one"))
		Expect(s.change(promise, "v2", withSpec("{type: object, properties: {size: {type: integer}}}"))).To(BeEmpty())
		s.AwaitReady(promise)
		s.requests(2)
		Expect(s.change(promise, "v3", func(p *api.Promise) {
			withSpec("{type: object, required: [tier], properties: {size: {type: integer}, tier: {type: string, default: gold}}}")(p)
			p.Spec.Rollout, p.Spec.Approval = &api.Rollout{Paused: true}, &api.ApprovalPolicy{}
		})).To(BeEmpty())
		Eventually(s.rollout(promise)).Should(isAt("v3", api.RolloutPaused))
		restartManager()
		Consistently(s.tally(byRuns)).Should(Equal(map[string]int{"v2, 1 runs, ready True": 2}))
		Expect(troth("rollout", "resume", s.ID)).To(says(0))
		Eventually(s.tally(byRuns)).Should(Equal(map[string]int{"v3, 2 runs, ready True": 2}))
	})

	It("only warns for a Promise with no rollout policy", func() {
		s, promise, faults := start("{}")
		Expect(s.change(promise, "v2", narrower)).To(faults)
	})
})
