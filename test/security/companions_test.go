//go:build long

package security_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/request"
	"github.com/troth-platform/troth/test/scene"
)

func (s *stage) newDryRun(promise, namespace string) *api.DryRun {
	return &api.DryRun{ObjectMeta: named(s.ID, "preview"), Spec: api.DryRunSpec{
		PromiseRef: api.PromiseReference{Name: promise}, ResourceRequestRef: api.DryRunTarget{Namespace: namespace, Name: "orders"}, Resource: scene.Raw("{text: proposed}"),
	}}
}

func companionSpecs() {
	var s *stage
	var theirs client.Object
	BeforeEach(func() {
		s = newStage()
		s.Destination("dev")
		s.Promise(echo())
		theirs = s.theirs("orders", "{text: theirs}")
		s.AwaitReady(theirs)
	})

	It("previews only what it may read, of a kind that it may request or preview", func() {
		bot := s.user("bot", s.ID, rule(api.GroupVersion.Group, "dryruns", "create"))
		try := func(promise, namespace string) error {
			return bot.Create(ctx, s.newDryRun(promise, namespace), client.DryRunAll)
		}
		Expect(try(s.ID, "")).To(MatchError(ContainSubstring("may not get")))
		s.user("bot", s.ID, s.things("get"))
		Expect(try(s.ID, "")).To(MatchError(ContainSubstring("may neither create nor preview")))
		s.user("bot", s.ID, s.things("preview"))
		Expect(try(s.ID, "")).To(Succeed())
		Expect(try(s.ID, s.other)).To(MatchError(ContainSubstring("may not get")))
		Expect(try("still-to-come", "")).To(MatchError(ContainSubstring("install the Promise first")))
	})

	It("lends what it may see to no request that is labelled for it", func() {
		run := s.newDryRun("another", s.other)
		s.Create(run)
		borrow := func(name string) {
			mine := s.NewRequest(name, "{text: mine}")
			mine.SetLabels(map[string]string{api.DryRunLabel: "true", api.DryRunOwnerLabel: run.Name})
			s.createAs(as(s.ID, "requester"), mine)
			s.AwaitCause(mine, api.VersionUnavailableReason, "not made for DryRun preview")
			Expect(s.Runs(mine)()).To(BeZero())
			s.Remove(mine)
		}
		s.requester()
		borrow(request.TemporaryName(run))
		s.Patch(run, `{"spec": {"promiseRef": {"name": "`+s.ID+`"}}}`)
		borrow("mine")
	})

	It("reports on health only where it may create records", func() {
		record := func(namespace string) *api.HealthRecord {
			return &api.HealthRecord{ObjectMeta: named(s.ID, "ping"), Data: api.HealthRecordData{
				HealthCheck: api.HealthCheck{State: api.HealthUnhealthy},
				PromiseRef:  api.PromiseReference{Name: s.ID}, ResourceRef: api.ResourceReference{Namespace: namespace, Name: "orders"},
			}}
		}
		records := rule(api.GroupVersion.Group, "healthrecords", "create", "patch")
		checker, refused := s.user("checker", s.ID, records), MatchError(ContainSubstring("needs the right to create healthrecords there"))
		Eventually(checker.Create).WithArguments(ctx, record(s.other), client.DryRunAll).Should(refused)
		own := record(s.ID)
		s.createAs(checker, own)
		retarget := merge("data: {resourceRef: {namespace: " + s.other + "}}")
		Expect(checker.Patch(ctx, own, retarget)).To(refused)

		s.user("checker", s.other, records)
		Expect(checker.Patch(ctx, own, retarget)).To(Succeed())
		Eventually(func() any {
			s.Status(theirs)
			return theirs.(*unstructured.Unstructured).Object["status"]
		}).Should(HaveKeyWithValue("healthStatus", HaveKeyWithValue("state", "unhealthy")))
	})

	It("binds only requests in its own namespace", func() {
		binding := &api.ResourceBinding{ObjectMeta: named(s.ID, "forged"), Spec: api.ResourceBindingSpec{
			Version: "v0", PromiseRef: api.PromiseReference{Name: s.ID}, ResourceRef: api.ResourceReference{Namespace: s.other, Name: "orders"},
		}}
		binding.Labels = map[string]string{api.PromiseNameLabel: s.ID, api.ResourceNameLabel: "orders", api.ResourceNamespaceLabel: s.other}
		s.createAs(s.user("binder", s.ID, rule(api.GroupVersion.Group, "resourcebindings", "create")), binding)
		s.AwaitCause(s.Request("orders", "{text: mine}"), api.VersionUnavailableReason, `"v0"`)

		s.Patch(theirs, `{"spec": {"text": "edited"}}`)
		s.AwaitReady(theirs)
		Expect(s.files()).To(ConsistOf(ContainSubstring("edited")))
	})
}
