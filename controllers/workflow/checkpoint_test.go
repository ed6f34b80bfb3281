package workflow

import (
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/kube"
	"github.com/troth-platform/troth/pipelines"
)

func requestWith(uid types.UID, fields map[string]any) *Subject {
	s := &Subject{Owner: pipelines.Owner{Promise: "p", Namespace: "n", Name: "r"}, Object: &unstructured.Unstructured{Object: map[string]any{"status": fields}}, fields: map[string]any{}}
	s.Object.SetUID(uid)
	return s
}

// restored passes a subject through its checkpoint, beside a Work that is by then from run.
func restored(s *Subject, uid types.UID, run string, now time.Time) *Subject {
	GinkgoHelper()
	works := []api.Work{{ObjectMeta: metav1.ObjectMeta{Name: "w", Annotations: map[string]string{api.RunAnnotation: "first"}}}}
	encoded, err := s.checkpoint(works).encode()
	Expect(err).NotTo(HaveOccurred())
	Expect(len(encoded)).To(BeNumerically("<=", maxCheckpointBytes))
	works[0].Annotations = map[string]string{api.RunAnnotation: run, api.CheckpointAnnotation: encoded}
	fresh := requestWith(uid, nil)
	fresh.resume(checkpointOf(works), works, now)
	return fresh
}

var _ = DescribeTable("what runs after a restore",
	func(history []string, run string, want ...string) {
		w, s := newWorld(), requestWith("old", nil)
		w.play(history...)
		w.now = w.now.Add(24 * time.Hour)
		s.Status = *w.WorkflowStatus
		*w.WorkflowStatus, w.log, w.seen.run = restored(s, "new", run, w.now).Status, []string{}, pipelines.Absent
		w.play()
		Expect(w.log).To(HaveExactElements(want))
	},
	Entry("nothing that has completed, though its interval has passed", []string{"ok", "ok"}, "first"),
	Entry("the pipeline that was running", []string{"ok"}, "first", "b@v1"),
	Entry("a workflow that had failed", []string{"ok", "fail"}, "first", "a@v1"),
	Entry("nothing that is suspended", []string{"ok", "suspend"}, "first"),
	Entry("a workflow whose Work is from another run", []string{"ok", "ok"}, "second", "a@v1"),
)

var _ = Describe("a checkpoint", func() {
	It("keeps a pipeline's fields exactly, and the first UID through two restores", func() {
		once := restored(requestWith("first", map[string]any{"id": int64(1<<62 + 1), "healthStatus": "observed"}), "second", "first", time.Now())
		Expect(once.fields).To(Equal(map[string]any{"id": int64(1<<62 + 1)}))
		Expect(restored(once, "third", "first", time.Now()).firstUID()).To(BeEquivalentTo("first"))
	})

	It("keeps only the UID of a status that is too large", func() {
		s := restored(requestWith("first", map[string]any{"text": strings.Repeat("x", maxCheckpointBytes)}), "second", "first", time.Now())
		Expect(s.fields).To(BeEmpty())
		Expect(s.Status).To(Equal(api.WorkflowStatus{Troth: api.TrothStatus{OriginalUID: "first"}}))
	})
})

var _ = DescribeTable("whether an object waits for its backup",
	func(change func(*Subject), want bool) {
		s, now := requestWith("old", nil), time.Now()
		kube.Identify(s.Owner.Promise, s.Object)
		s.Object.SetUID("new")
		s.Object.SetCreationTimestamp(metav1.NewTime(now))
		change(s)
		Expect(s.waitsForBackup(now)).To(Equal(want))
	},
	Entry("with a new UID", func(*Subject) {}, true),
	Entry("with its own", func(s *Subject) { s.Object.SetUID("old") }, false),
	Entry("as a copy under another name", func(s *Subject) { s.Object.SetName("copy") }, false),
	Entry("as a copy of another kind", func(s *Subject) { s.Owner.Promise = "part" }, false),
	Entry("past its patience", func(s *Subject) {
		s.Object.SetCreationTimestamp(metav1.NewTime(time.Now().Add(-kube.RestorePatience - time.Second)))
	}, false),
	Entry("when it is deleted", func(s *Subject) { s.Object.SetDeletionTimestamp(new(metav1.Now())) }, false),
)
