//go:build long

package versions_test

import (
	"context"
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/names"
	"github.com/troth-platform/troth/test/rig"
	"github.com/troth-platform/troth/test/scene"
	"github.com/troth-platform/troth/test/storeserver"
)

// release gives a Promise a version and pipelines in one write, as kubectl apply does.
func release(s *scene.Scene, promise *api.Promise, version, script string) {
	GinkgoHelper()
	patch := client.MergeFrom(promise.DeepCopy())
	promise.Labels[api.PromiseVersionLabel] = version
	promise.Spec.Workflows.Resource = workflows(version, script)
	Expect(s.Client.Patch(context.Background(), promise, patch)).To(Succeed())
}

// workflows write their version. The delete pipeline tells its own, and waits if the request has `hold: true`.
func workflows(version, script string) api.WorkflowActions {
	return api.WorkflowActions{
		Configure: scene.Steps(scene.Pipeline("render", fmt.Sprintf("printf %s > version; %s", version, script))),
		Delete: scene.Steps(scene.Pipeline("undo", fmt.Sprintf(
			`if [ "$(field hold)" = true ]; then echo '{suspend: true, message: %s}' > ../metadata/workflow-control.yaml; fi`, version))),
	}
}

func bindingsOf(s *scene.Scene, request string) func() ([]api.ResourceBinding, error) {
	return func() ([]api.ResourceBinding, error) {
		var found api.ResourceBindingList
		err := s.Client.List(context.Background(), &found, client.InNamespace(s.ID), client.MatchingLabels{api.PromiseNameLabel: s.ID, api.ResourceNameLabel: request})
		return found.Items, err
	}
}

func bindingOf(s *scene.Scene, request string) *api.ResourceBinding {
	return &api.ResourceBinding{ObjectMeta: metav1.ObjectMeta{Namespace: s.ID, Name: names.Hashed(request + "-" + s.ID)}}
}

func binding(s *scene.Scene, name, request, version string) *api.ResourceBinding {
	return &api.ResourceBinding{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.ID, Name: name, Labels: map[string]string{api.PromiseNameLabel: s.ID, api.ResourceNameLabel: request}},
		Spec:       api.ResourceBindingSpec{Version: version, PromiseRef: api.PromiseReference{Name: s.ID}, ResourceRef: api.ResourceReference{Namespace: s.ID, Name: request}},
	}
}

func bound(desired, applied, failed string) OmegaMatcher {
	return ConsistOf(And(HaveField("Spec.Version", desired), HaveField("Status.LastAppliedVersion", applied), HaveField("Status.FailedVersion", failed)))
}

func field(s *scene.Scene, request *unstructured.Unstructured, path ...string) func() any {
	return func() any {
		s.Status(request)
		value, _, _ := unstructured.NestedFieldNoCopy(request.Object, append([]string{"status"}, path...)...)
		return value
	}
}

var _ = Describe("versions", Ordered, func() {
	const first = "v0.1.0-BETA"
	var s *scene.Scene
	var git *storeserver.Git
	var promise *api.Promise
	var floating, pinned *unstructured.Unstructured

	runs := func(request *unstructured.Unstructured) int64 { return s.Status(request).Troth.Workflow.Runs }
	expectAt := func(request *unstructured.Unstructured, version string) {
		GinkgoHelper()
		Eventually(field(s, request, "promiseVersion")).Should(Equal(version))
		s.AwaitReady(request)
		Expect(rig.Texts(git.Files)()).To(HaveKeyWithValue(s.Folder("dev", request.GetName(), "render")+"version", version))
	}
	// revisions gives each one's version, with a star for each mark of being the latest.
	revisions := func() (map[string]string, error) {
		var all api.PromiseRevisionList
		err := s.Client.List(context.Background(), &all, client.MatchingLabels{api.PromiseNameLabel: s.ID})
		versions := map[string]string{}
		for _, revision := range all.Items {
			versions[revision.Name] = revision.Spec.Version
			for _, latest := range []bool{revision.Status.Latest, revision.Labels[api.LatestRevisionLabel] == "true"} {
				if latest {
					versions[revision.Name] += "*"
				}
			}
		}
		return versions, err
	}
	revision := func(version string) string { return s.ID + "-" + names.Hash5(version) }

	BeforeAll(func() {
		s, git = cluster.NewPlatform()
		s.Destination("dev")
		promise = s.NewPromise()
		promise.Labels[api.PromiseVersionLabel], promise.Spec.Workflows.Resource = first, workflows(first, "")
		s.Create(promise)
		floating, pinned = s.Request("floating", "{}"), s.Request("pinned", "{}")
	})

	It("begin with a latest revision and a floating binding", scene.Scenario(38), func() {
		expectAt(floating, first)
		expectAt(pinned, first)
		Expect(revisions()).To(Equal(map[string]string{revision(first): first + "**"}))
		Eventually(bindingsOf(s, "floating")).Should(bound("latest", first, ""))
		Expect(s.Condition(bindingOf(s, "floating"), api.UpgradeSucceededCondition)()).To(Equal("absent"))
		Expect(field(s, floating, "resourceBindingVersion")()).To(Equal("latest"))
		Eventually(s.Events(promise)).Should(ContainElement(HavePrefix("Normal / RevisionCreated")))
	})

	It("keep a binding's labels equal to its request's", scene.Scenario(39), func() {
		for _, value := range []string{`"a"`, `"b"`, "null"} {
			s.Patch(floating, `{"metadata": {"labels": {"team": `+value+`}}}`)
			want := floating.GetLabels()
			want[api.ResourceNameLabel] = "floating"
			Eventually(bindingsOf(s, "floating")).Should(ConsistOf(HaveField("Labels", want)))
		}
		Expect(runs(floating)).To(BeEquivalentTo(1))
	})

	It("move only the floating request to a new version", scene.Scenario(40), func() {
		s.Patch(bindingOf(s, "pinned"), `{"spec": {"version": "`+first+`"}}`)
		Eventually(field(s, pinned, "resourceBindingVersion")).Should(Equal(first))
		Expect(runs(pinned)).To(BeEquivalentTo(1))

		release(s, promise, "v2", "")
		expectAt(floating, "v2")
		Eventually(runs).WithArguments(pinned).Should(BeEquivalentTo(2))
		expectAt(pinned, first)
		Expect(revisions()).To(Equal(map[string]string{revision(first): first, revision("v2"): "v2**"}))
		Eventually(s.Condition(bindingOf(s, "floating"), api.UpgradeSucceededCondition)).Should(Equal("True / UpgradeComplete / Resource is at version v2"))

		s.Patch(bindingOf(s, "pinned"), `{"spec": {"version": "v2"}}`)
		expectAt(pinned, "v2")
		Eventually(bindingsOf(s, "pinned")).Should(bound("v2", "v2", ""))
	})

	It("record a failed upgrade", scene.Scenario(41), func() {
		release(s, promise, "v3", "exit 1")
		upgrade := s.Condition(bindingOf(s, "floating"), api.UpgradeSucceededCondition)
		Eventually(upgrade).Should(Equal("False / UpgradeFailed / A Configure Pipeline has failed: render"))
		Consistently(upgrade).Should(HavePrefix("False"))
		Expect(bindingsOf(s, "floating")()).To(bound("latest", "v2", "v3"))
		Expect(field(s, floating, "promiseVersion")()).To(Equal("v2"))
	})

	It("try it again for the binding's manual label, and recover at the earlier version", scene.Scenario(42), func() {
		before := runs(floating)
		s.Patch(bindingOf(s, "floating"), `{"metadata": {"labels": {"kratix.io/manual-reconciliation": "true"}}}`)
		Eventually(runs).WithArguments(floating).Should(Equal(before + 1))
		Eventually(bindingsOf(s, "floating")).Should(ConsistOf(HaveField("Labels", Not(HaveKey(api.ManualReconciliationLabel)))))
		s.AwaitCause(floating, api.PipelineFailedReason)
		Expect(runs(floating)).To(Equal(before + 1))

		release(s, promise, "v2", "")
		Eventually(s.Condition(bindingOf(s, "floating"), api.UpgradeSucceededCondition)).Should(HavePrefix("True"))
		Expect(bindingsOf(s, "floating")()).To(bound("latest", "v2", ""))
		Expect(revisions()).To(Equal(map[string]string{revision(first): first, revision("v2"): "v2**", revision("v3"): "v3"}))
	})

	It("stop a run that is under way when its binding moves", func() {
		release(s, promise, "slow", "sleep 600")
		Eventually(s.Condition(bindingOf(s, "floating"), api.UpgradeSucceededCondition)).Should(Equal("Unknown / UpgradeInProgress / Upgrade to version slow is in progress"))
		s.Patch(bindingOf(s, "floating"), `{"spec": {"version": "`+first+`"}}`)
		expectAt(floating, first)
		release(s, promise, "v2", "")
		s.Patch(bindingOf(s, "floating"), `{"spec": {"version": "latest"}}`)
		expectAt(floating, "v2")
	})

	It("adopt a binding made in advance, and delete at the version that was applied", scene.Scenario(44), func() {
		advance := binding(s, "any-name", "early", first)
		s.Create(advance)
		early := s.Request("early", "{hold: true}")
		expectAt(early, first)
		Expect(bindingsOf(s, "early")()).To(ConsistOf(HaveField("Name", "any-name")))

		s.Delete(early)
		Eventually(s.Ready(early)).Should(ContainSubstring("is waiting (" + first + ")"))
		s.Patch(early, `{"spec": {"hold": false}}`)
		s.AwaitGone(early)
		s.AwaitGone(advance)
	})

	It("hold a request whose version is missing or ambiguous, and say why", func() {
		s.Patch(bindingOf(s, "pinned"), `{"spec": {"version": "v9"}}`)
		s.AwaitCause(pinned, api.VersionUnavailableReason, `"v9"`, "latest, slow, "+first+", v2, v3")
		Eventually(s.Events(pinned)).Should(ContainElement(HavePrefix("Warning / FailedPromiseRevisionLookup")))
		release(s, promise, "v9", "")
		expectAt(pinned, "v9")

		twin := binding(s, "twin", "pinned", "v2")
		s.Create(twin)
		s.AwaitCause(pinned, api.VersionUnavailableReason, "Several ResourceBindings", "twin")
		s.Remove(twin)
		expectAt(pinned, "v9")
	})

	It("delete no request with a revision, and bring back the latest", func() {
		s.Patch(bindingOf(s, "pinned"), `{"spec": {"version": "v2"}}`)
		expectAt(pinned, "v2")
		s.Remove(&api.PromiseRevision{ObjectMeta: metav1.ObjectMeta{Name: revision("v2")}})
		s.Delete(&api.PromiseRevision{ObjectMeta: metav1.ObjectMeta{Name: revision("v9")}})
		s.AwaitCause(pinned, api.VersionUnavailableReason)
		Eventually(revisions).Should(HaveKeyWithValue(revision("v9"), "v9**"))
		Expect(rig.Texts(git.Files)()).To(HaveKeyWithValue(s.Folder("dev", "pinned", "render")+"version", "v2"))
		s.Patch(bindingOf(s, "pinned"), `{"spec": {"version": "`+first+`"}}`)
		expectAt(pinned, first)
	})

	It("bring back deleted bindings, and delete only a request's own with it", scene.Scenario(43), func() {
		expectAt(floating, "v9")
		s.Delete(bindingOf(s, "floating"))
		s.Delete(bindingOf(s, "pinned"))
		Eventually(bindingsOf(s, "floating")).Should(bound("latest", "v9", ""))
		Eventually(bindingsOf(s, "pinned")).Should(bound(first, first, ""))
		s.Remove(floating)
		Consistently(bindingsOf(s, "floating")).Should(BeEmpty())
		Expect(bindingsOf(s, "pinned")()).To(HaveLen(1))
	})

	It("go with their Promise", func() {
		s.Remove(promise)
		Expect(revisions()).To(BeEmpty())
		Expect(bindingsOf(s, "pinned")()).To(BeEmpty())
	})
})

var _ = It("pins a new request to the current version under the pinned strategy", scene.Scenario(45), func() {
	cluster.Configure("resourceBindingVersionStrategy: pinned")
	s, _ := cluster.NewPlatform()
	s.Promise(scene.Pipeline("render", ""))
	s.AwaitReady(s.Request("one", "{}"))
	Eventually(bindingsOf(s, "one")).Should(bound("v1", "v1", ""))
})

var _ = It("keeps apart the revisions of Promises whose long names start alike", func(ctx SpecContext) {
	s, _ := cluster.NewPlatform()
	for _, suffix := range []string{"a", "b"} {
		promise := &api.Promise{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("%s%055d%s", s.ID, 0, suffix)}}
		s.Create(promise)
		s.AwaitReady(promise)
		var all api.PromiseRevisionList
		Expect(s.Client.List(ctx, &all, client.MatchingLabels{api.PromiseNameLabel: promise.Name})).To(Succeed())
		Expect(all.Items).To(ConsistOf(HaveField("Spec.Version", "not-set")))
	}
})
