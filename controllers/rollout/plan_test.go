package rollout_test

import (
	"fmt"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/yaml"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/internal/loop"
	"github.com/troth-platform/troth/controllers/rollout"
)

var now = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

// member reads a name and then words: how it is, and how far it has come.
func member(text string) rollout.Member {
	words := strings.Fields(text)
	has := func(word string) bool { return slices.Contains(words[1:], word) }
	m := rollout.Member{
		Kind: rollout.Request, Name: words[0], Ready: loop.True("Healthy", ""), Since: now.Add(-time.Minute),
		Arrived: has("moved") || has("there"), Stray: has("stray"), Ailing: has("ailing"), Blocked: has("blocked"),
	}
	if has("destination") {
		m.Kind = rollout.Destination
	}
	if has("late") {
		m.Wave = 1
	}
	if has("old") {
		m.Since = now.Add(-time.Hour)
	}
	if has("moved") || has("admitted") {
		m.Admitted = m.Since
	}
	if has("failing") {
		m.Ready = loop.False("Unhealthy", "it broke")
	} else if has("busy") || has("blocked") {
		m.Ready = loop.Unknown("Progressing", "it is slow")
	}
	return m
}

func plan(status *api.RolloutStatus, policy string, members ...string) (batch []string, _ time.Duration) {
	seen := rollout.Seen{Policy: &api.Rollout{BatchSize: new(intstr.FromInt32(2)), Waves: []api.Wave{{Name: "early"}}}, Prepared: true, Now: now}
	Expect(yaml.UnmarshalStrict([]byte(policy), seen.Policy)).To(Succeed())
	for _, text := range members {
		seen.Members = append(seen.Members, member(text))
	}
	step := rollout.Plan(status, seen)
	for _, m := range step.Batch {
		batch = append(batch, m.Name)
	}
	return batch, step.After
}

func begun() *api.RolloutStatus {
	return &api.RolloutStatus{ID: "x", Latest: "v2", Target: "v2", Previous: "v1", StartedAt: metav1.NewTime(now.Add(-30 * time.Second))}
}

var _ = DescribeTable("a rollout",
	func(policy, members, batch string, phase api.RolloutPhase, message string) {
		status := begun()
		chosen, _ := plan(status, policy, strings.Split(members, ",")...)
		Expect(strings.Join(chosen, " ")).To(Equal(batch))
		Expect(status.Phase).To(Equal(phase))
		Expect(status.Message).To(ContainSubstring(message))
	},
	Entry("starts with a batch", "", "c, b, a", "a b", api.RolloutProgressing, "0 of 3"),
	Entry("rounds a percentage up", "batchSize: 34%", "c, b, a", "a b", api.RolloutProgressing, ""),
	Entry("waits for the batch", "", "a moved, b moved busy, c", "", api.RolloutProgressing, "Request b: it is slow"),
	Entry("does not take the old version's readiness for the new one's", "", "a admitted, c", "", api.RolloutProgressing, "yet to start"),
	Entry("nor its failure", "", "a admitted failing, c", "", api.RolloutProgressing, "yet to start"),
	Entry("goes on once it is ready", "", "a moved, b moved, c", "c", api.RolloutProgressing, "2 of 3"),
	Entry("halts at a failure", "", "a moved, b moved failing, c", "", api.RolloutHalted, "Request b: it broke"),
	Entry("goes past those that are allowed", "maxFailures: 1", "a moved, b moved failing, c", "c", api.RolloutProgressing, ""),
	Entry("rounds their percentage down", "maxFailures: 33%", "a moved, b moved failing, c", "", api.RolloutHalted, ""),
	Entry("is not complete while they fail", "maxFailures: 1", "a moved, b moved failing", "", api.RolloutWaiting, "Request b"),
	Entry("halts at the deadline", "", "a moved busy old, c", "", api.RolloutHalted, "not ready within 10m0s: it is slow"),
	Entry("soaks", "minReadySeconds: 90", "a moved, c", "", api.RolloutProgressing, "Soaking until 2030-01-01T12:01:31Z"),
	Entry("soaks the last batch too", "minReadySeconds: 90", "a moved", "", api.RolloutProgressing, "Soaking"),
	Entry("pauses", "paused: true", "a moved, c", "", api.RolloutPaused, ""),
	Entry("keeps a batch within a wave", "", "a late, b", "b", api.RolloutProgressing, ""),
	Entry("moves a wave's Destinations before its requests", "", "a, z destination, y destination late", "z", api.RolloutProgressing, ""),
	Entry("tries the version on the healthy first", "", "a failing, b busy, c", "c b", api.RolloutProgressing, ""),
	Entry("does not blame it for what was failing before", "", "a moved failing ailing, c", "c", api.RolloutProgressing, ""),
	Entry("mends first what an earlier one broke", "", "a, y stray late, z stray failing late", "z y", api.RolloutProgressing, ""),
	Entry("passes over what cannot move", "", "a blocked, b, c", "b c", api.RolloutProgressing, ""),
	Entry("names that, and is not complete", "", "a blocked, b moved", "", api.RolloutWaiting, "Request a: it is slow"),
	Entry("does not skip a whole wave", "", "a blocked, b late", "", api.RolloutWaiting, "Nothing in the wave early"),
	Entry("completes", "", "a moved, b there", "", api.RolloutComplete, "Version v2 is rolled out"),
)

var _ = It("looks again when a deadline or a soak ends", func() {
	_, after := plan(begun(), "progressDeadlineSeconds: 100", "a moved busy")
	Expect(after).To(Equal(41 * time.Second))
	_, after = plan(begun(), "minReadySeconds: 70", "a moved")
	Expect(after).To(Equal(71 * time.Second))
})

var _ = DescribeTable("a soak", func(since time.Duration, members string, batch ...string) {
	status := begun()
	status.SoakingSince = new(metav1.NewTime(now.Add(-since)))
	plan(status, "minReadySeconds: 20", members, "c")
	chosen, _ := plan(status, "minReadySeconds: 20", "a moved", "c")
	Expect(chosen).To(ConsistOf(batch))
},
	Entry("runs on through a periodic run", 30*time.Second, "a moved busy", "c"),
	Entry("starts again after a halt", 30*time.Second, "a moved failing"),
	Entry("does not count for a later batch", 90*time.Second, "a moved"),
)

var _ = It("excuses only what was failing before the rollout began", func() {
	recent := member("b failing")
	recent.Since = now
	step := rollout.Plan(begun(), rollout.Seen{Policy: &api.Rollout{BatchSize: new(intstr.FromInt32(4))}, Prepared: true, Now: now,
		Members: []rollout.Member{member("a failing"), recent}})
	Expect(step.Batch).To(ConsistOf(And(HaveField("Name", "a"), HaveField("Ailing", true)), And(HaveField("Name", "b"), HaveField("Ailing", false))))
})

var _ = It("does not complete while requests may still come back from a backup", func() {
	status := begun()
	rollout.Plan(status, rollout.Seen{Policy: &api.Rollout{}, Prepared: true, Now: now, Restoring: time.Minute})
	Expect(status).To(And(HaveField("Phase", api.RolloutProgressing), HaveField("Proven", false)))
})

var _ = It("undoes without pause or soak, whatever fails", func() {
	status := &api.RolloutStatus{Latest: "v2", Target: "v1", Previous: "v1", Proven: true}
	batch, _ := plan(status, "{paused: true, minReadySeconds: 900}", "a moved failing", "b there failing", "c stray failing")
	Expect(batch).To(Equal([]string{"c"}))
})

var _ = DescribeTable("recalling", func(proven bool, version, undone string, want ...string) {
	last := begun()
	last.Proven, last.Recalled = proven, []string{"v0"}
	promise := &api.Promise{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{api.PromiseVersionLabel: version}, Annotations: map[string]string{api.UndoAnnotation: undone}}}
	Expect(rollout.Begin(promise, last, "", strings.ToUpper, now).Recalled).To(ConsistOf(want))
},
	Entry("a version that is replaced before it has passed", false, "v3", "", "v0", "v2"),
	Entry("but not after", true, "v3", "", "v0"),
	Entry("unless it is undone", true, "v2", "v2", "v0", "v2"),
	Entry("and never the target", true, "v0", ""),
)

var _ = DescribeTable("beginning",
	func(last *api.RolloutStatus, version, undone, want string) {
		promise := &api.Promise{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{api.PromiseVersionLabel: version}, Annotations: map[string]string{api.UndoAnnotation: undone}}}
		status := rollout.Begin(promise, last, "", func(version string) string { return strings.TrimPrefix(version, "gone") }, now)
		Expect(fmt.Sprintf("%s after %q, proven %t, %s", status.Target, status.Previous, status.Proven, status.Phase)).To(Equal(want))
		Expect(rollout.Begin(promise, status, "", func(version string) string { return strings.TrimPrefix(version, "gone") }, now)).To(BeIdenticalTo(status))

		rollout.Record(promise, status)
		Expect(rollout.Last(promise)).To(And(HaveField("ID", status.ID), HaveField("Target", status.Target), HaveField("Phase", status.Phase)))
	},
	Entry("a first version", nil, "v1", "", `v1 after "", proven true, Complete`),
	Entry("the next", &api.RolloutStatus{Latest: "v1", Target: "v1", Proven: true}, "v2", "", `v2 after "v1", proven false, Progressing`),
	Entry("a newer one in mid-rollout", begun(), "v3", "", `v3 after "v1", proven false, Progressing`),
	Entry("an undo", begun(), "v2", "v2", `v1 after "v1", proven true, Progressing`),
	Entry("an undo of another version", begun(), "v3", "v2", `v3 after "v1", proven false, Progressing`),
	Entry("an undo with no revision", &api.RolloutStatus{Latest: "v2", Target: "v2", Previous: "gone"}, "v2", "v2", `v2 after "gone", proven false, Progressing`),
	Entry("a redo", &api.RolloutStatus{Latest: "v2", Target: "v1", Previous: "v1", Proven: true}, "v2", "", `v2 after "v1", proven false, Progressing`),
	Entry("the previous version, applied again", begun(), "v1", "", `v1 after "v1", proven true, Progressing`),
)
