//go:build long

package operations_test

import (
	"fmt"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/test/scene"
	"github.com/troth-platform/troth/test/storeserver"
)

var _ = It("tells of each state once, however often it is reconciled, and also across a restart", func(ctx SpecContext) {
	config, writes := tap(cluster.ManagerConfig())
	told := func() []string {
		return slices.DeleteFunc(slices.Clone(writes()), func(write string) bool { return !strings.Contains(write, "/events") })
	}
	options := cluster.ManagerOptions()
	stop := startUntilStopped(config, options)
	DeferCleanup(func() { stop() })
	ours := func(kind, name, rest string) client.Object {
		return scene.Object(fmt.Sprintf("{apiVersion: platform.kratix.io/v1alpha1, kind: %s, metadata: {%s}, %s}", kind, name, rest))
	}

	By("bringing about every kind of event")
	s, _ := cluster.NewScene()
	s.Destination("dev")
	promise := s.Promise(scene.Pipeline("render", render+`
echo "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {a: b}}" >secret.yaml
echo "[{matchLabels: {environment: $(field place)}}]" >/kratix/metadata/destination-selectors.yaml`))
	down, broken := storeserver.StartGit(), scene.New(cluster.Client)
	store := broken.UseGit(down)
	down.SetDown(true)
	unwritable := broken.NewDestination("down")
	unwritable.Labels[scene.Key] = s.ID
	s.Create(unwritable)
	misfit := s.NewDestination("misfit")
	misfit.Spec.Agent, misfit.Annotations = &api.AgentSpec{}, map[string]string{api.AbandonAnnotation: "true"}
	s.Create(misfit)
	beatAs(ctx, misfit, tooNew)
	request := func(name, size, on string) client.Object {
		return s.Request(name, fmt.Sprintf(`{size: %s, place: %s}`, size, on))
	}
	good, failed, unplaced, unwritten := request("good", "s", "dev"), request("failed", "broken", "dev"), request("unplaced", "s", "mars"), request("unwritten", "s", "down")
	paused, unbound := request("paused", "s", "dev"), request("unbound", "s", "dev")
	s.Create(ours("HealthRecord", "name: h, namespace: "+s.ID,
		fmt.Sprintf("data: {state: unhealthy, promiseRef: {name: %[1]s}, resourceRef: {name: good, namespace: %[1]s}}", s.ID)))
	release := ours("PromiseRelease", "name: "+s.ID, `spec: {version: v1, sourceRef: {type: http, url: "http://`+freeAddress()+`/p.yaml"}}`)
	s.Create(release)
	s.AwaitReady(good, paused, unbound)
	s.Patch(paused, `{"metadata": {"labels": {"kratix.io/paused": "true"}}}`)
	DeferCleanup(s.Patch, paused, `{"metadata": {"labels": {"kratix.io/paused": null}}}`)
	var bindings api.ResourceBindingList
	Expect(cluster.Client.List(ctx, &bindings, client.InNamespace(s.ID), client.MatchingLabels{api.ResourceNameLabel: "unbound"})).To(Succeed())
	s.Patch(&bindings.Items[0], `{"spec": {"version": "v9"}}`)
	for about, event := range map[client.Object]string{
		promise: "RevisionCreated", good: "Warning / Health", failed: "ConfigureWorkflowFailed", unwritten: "WorksFailing", paused: "PausedReconciliation",
		unbound: "FailedPromiseRevisionLookup", store: "NotReady", unwritable: "DestinationNotReady", misfit: api.IncompatibleReason, release: "Warning",
	} {
		Eventually(s.Events(about)).Should(ContainElement(ContainSubstring(event)), about.GetName())
	}
	s.AwaitCause(unplaced, string(api.DeliveryNoDestination))
	var before []string
	Eventually(func() bool {
		settled := len(before) == len(told())
		before = told()
		return settled
	}).WithPolling(1500 * time.Millisecond).Should(BeTrue())

	By("having everything reconciled again")
	for _, list := range []client.ObjectList{&api.WorkList{}, &api.WorkPlacementList{}} {
		listed := &metav1.PartialObjectMetadataList{}
		kind, err := cluster.Client.GroupVersionKindFor(list)
		Expect(err).NotTo(HaveOccurred())
		listed.SetGroupVersionKind(kind)
		Expect(cluster.Client.List(ctx, listed, client.InNamespace(s.ID))).To(Succeed())
		for i := range listed.Items {
			s.Patch(&listed.Items[i], `{"metadata": {"annotations": {"touched": "yes"}}}`)
		}
	}
	for _, one := range []client.Object{promise, good, failed, unplaced, unwritten, paused, unbound, store, unwritable, misfit, release} {
		s.Patch(one, `{"metadata": {"annotations": {"touched": "yes"}}}`)
	}
	Consistently(told).Should(Equal(before))

	By("restarting")
	stop()
	stop = startUntilStopped(config, options)
	probe := scene.New(cluster.Client)
	probe.Store = s.Store
	s.AwaitReady(probe.Destination("probe"))
	since := func() []string { return told()[len(before):] }
	Eventually(since).ShouldNot(BeEmpty())
	Consistently(since, "3s").Should(HaveLen(1), "only the new Destination has news")
	down.SetDown(false)
})
