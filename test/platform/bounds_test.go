//go:build long

package platform_test

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/test/rig"
	"github.com/troth-platform/troth/test/scene"
)

var _ = It("is never sent a Secret, ConfigMap, Job or pod that is not its business, and still takes up a rotated credential", func(ctx SpecContext) {
	s, git := cluster.NewScene()
	createUnrelated := func(name string) {
		named := metav1.ObjectMeta{Namespace: s.ID, Name: "unrelated-" + name}
		pod := corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{{Name: "a", Image: "a"}}}
		for _, object := range []client.Object{
			&corev1.Secret{ObjectMeta: named}, &corev1.ConfigMap{ObjectMeta: named}, &corev1.Pod{ObjectMeta: named, Spec: pod},
			&batchv1.Job{ObjectMeta: named, Spec: batchv1.JobSpec{Template: corev1.PodTemplateSpec{Spec: pod}}},
			&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: api.SystemNamespace, Name: named.Name + s.ID}},
		} {
			Expect(s.Client.Create(ctx, object)).To(Succeed())
		}
	}
	createUnrelated("listed")

	// What never reaches the manager cannot take its memory, however much of it there is.
	received, config := gbytes.NewBuffer(), cluster.ManagerConfig()
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(request *http.Request) (*http.Response, error) {
			response, err := next.RoundTrip(request)
			if err == nil && request.Method == http.MethodGet {
				response.Body = struct {
					io.Reader
					io.Closer
				}{io.TeeReader(response.Body, received), response.Body}
			}
			return response, err
		})
	})
	rig.StartManagerWith(config, cluster.JobManagerOptions())
	store := &api.GitStateStore{ObjectMeta: metav1.ObjectMeta{Name: s.ID}}
	s.AwaitReady(store)
	createUnrelated("watched")

	s.Promise(scene.Pipeline("render", sizeScript))
	request := s.NewRequest("one", "{}")
	request.SetAnnotations(map[string]string{api.SkipDeleteWorkflowAnnotation: "true"})
	s.Create(request)
	job := rig.PlayJobs(s, "").Of(request, 1)
	wrong := maps.Clone(git.Secret)
	wrong["password"] = []byte("wrong")
	Expect(s.Client.Update(ctx, s.Secret(wrong))).To(Succeed())
	s.AwaitCause(store, "ErrorInitialisingWriter", "password")
	Expect(s.Client.Update(ctx, s.Secret(git.Secret))).To(Succeed())
	s.AwaitReady(store)

	count := func(text string) int { return bytes.Count(received.Contents(), []byte(text)) }
	Eventually(count).WithArguments(job.Name).Should(BeNumerically(">", 0), "its own Job is seen")
	Expect(count("unrelated-")).To(BeZero())
})

var _ = Describe("Jobs", func() {
	var s *scene.Scene
	var jobs *rig.Jobs
	BeforeEach(func() {
		address, _ := cluster.StartJobManager()
		s, _ = cluster.NewScene()
		jobs = rig.PlayJobs(s, address)
		s.Destination("dev")
	})

	It("keep to the history limit through fifty failed runs", func() {
		s.Promise(scene.Pipeline("render", sizeScript))
		request := s.Request("one", "{}")
		for run := range int64(50) {
			jobs.Fail(jobs.Of(request, run+1))
			s.AwaitCause(request, api.PipelineFailedReason)
			Eventually(jobs.All).Should(HaveLen(min(int(run)+1, 5)))
			s.Patch(request, fmt.Sprintf(`{"spec": {"try": %d}}`, run))
		}
	})

	It("leave a failed delete pipeline's container, exit code and log on the request, after the pod has gone", func() {
		promise := s.NewPromise()
		promise.Spec.Workflows.Resource.Delete = scene.Steps(scene.Pipeline("drain", "true"))
		s.Create(promise)
		request := s.Request("one", "{}")
		s.AwaitReady(request)
		s.Delete(request)
		job := jobs.Of(request, 1)
		pod := jobs.Pod(job)
		jobs.SetStatus(pod, "{initContainerStatuses: [{name: script, image: i, imageID: i, ready: false, restartCount: 0, state: {terminated: {exitCode: 3, message: in use}}}]}")
		s.AwaitCause(request, api.PipelineFailingReason, "in use")
		s.Remove(pod)
		jobs.Fail(job)
		s.AwaitCause(request, api.PipelineFailedReason, `delete pipeline "drain"`, `container "script" exited with code 3: in use`)
		s.Patch(request, `{"metadata": {"annotations": {"troth.dev/skip-delete-workflow": "true"}}}`)
	})

	DescribeTable("are not shared by namesakes from two namespaces, and nor are Works or folders", func(ctx SpecContext, shared bool) {
		s.Namespace(s.ID + "-other")
		promise := s.NewPromise(scene.Pipeline("render", sizeScript))
		if shared {
			promise.Spec.Workflows.Config.PipelineNamespace = s.ID
		}
		s.Create(promise)
		first, second := s.Request("same", "{}"), s.NewRequest("same", "{}")
		second.SetNamespace(s.ID + "-other")
		s.Create(second)
		ofFirst, ofSecond := jobs.Succeed(first, 1), jobs.Succeed(second, 1)
		Expect(ofFirst.UID).NotTo(Equal(ofSecond.UID))
		s.AwaitReady(first, second)
		works := func() []api.Work {
			var list api.WorkList
			Expect(s.Client.List(ctx, &list, client.MatchingLabels{api.PromiseNameLabel: s.ID})).To(Succeed())
			return list.Items
		}
		Expect(works()).To(HaveLen(2))
		s.Remove(first)
		Expect(jobs.All()).To(ConsistOf(HaveField("UID", ofSecond.UID)))
		Expect(works()).To(HaveLen(1))
		s.AwaitReady(second)
	},
		Entry("in their own namespaces", false),
		Entry("in a pipelineNamespace", true),
	)

	It("run, deliver and go under the longest names, two of which differ only at the end", func(ctx SpecContext) {
		long := func(length int, end string) string {
			return s.ID + strings.Repeat(".a-b", length)[:length-len(s.ID)-len(end)-1] + "x" + end
		}
		destination := s.NewDestination("far")
		destination.Name = long(253, "")
		s.Create(destination)
		promise := s.NewPromise(scene.Pipeline(strings.Repeat("p", 20), sizeScript))
		promise.Spec.DestinationSelectors[0].MatchLabels["environment"] = "far"
		s.Create(promise)
		requests := []*unstructured.Unstructured{s.Request(long(63, "1"), "{}"), s.Request(long(63, "2"), "{}")}
		Expect(s.Client.Create(ctx, s.NewRequest(long(64, ""), "{}"))).To(MatchError(apierrors.IsInvalid, "is refused"))
		for _, request := range requests {
			jobs.Succeed(request, 1)
			s.AwaitReady(request)
		}
		Expect(placementsIn(s)).To(HaveLen(2))
		for _, request := range requests {
			s.Remove(request)
		}
		Expect(placementsIn(s)).To(BeEmpty())
		Expect(jobs.All()).To(BeEmpty())
	})
})

var _ = It("refuses a directory outside the output, and says which", func() {
	s, git := cluster.NewPlatform()
	s.Destination("dev")
	s.Promise(scene.Pipeline("render", `echo a >a; echo "[{directory: $(field directory), matchLabels: {environment: dev}}]" >/kratix/metadata/destination-selectors.yaml`))
	for name, directory := range map[string]string{"above": "../input", "absolute": "/etc"} {
		s.AwaitCause(s.Request(name, "{directory: "+directory+"}"), api.PipelineFailedReason, directory)
	}
	Expect(git.Files()).To(BeEmpty())
})
