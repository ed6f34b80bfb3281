//go:build long

package workflows_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/test/scene"
)

var _ = Describe("Jobs on a busy cluster", func() {
	It("start a few at a time for a tenant that floods, and at once for another", func() {
		s, jobs := startJobs(`{workflows: {jobOptions: {maxStarting: 2}}}`)
		s.Promise(scene.Pipeline("render", "true"))
		flood := map[string]*unstructured.Unstructured{}
		for i := range 8 {
			name := fmt.Sprint("flood-", i)
			flood[name] = s.Request(name, "{}")
			Eventually(s.Runs(flood[name])).Should(BeEquivalentTo(1))
		}
		quiet := s.NewRequest("quiet", "{}")
		quiet.SetNamespace(s.ID + "-quiet")
		s.Namespace(quiet.GetNamespace())
		s.Create(quiet)
		jobs.Succeed(quiet, 1)
		s.AwaitReady(quiet)
		Expect(jobs.All()).To(HaveLen(3))

		By("changing and deleting requests that wait")
		s.Remove(flood["flood-7"])
		delete(flood, "flood-7")
		s.Patch(flood["flood-6"], `{"spec": {"size": "large"}}`)
		Eventually(s.Runs(flood["flood-6"])).Should(BeEquivalentTo(2))

		By("letting pods start, which frees their places while they still run")
		pods := map[string]*corev1.Pod{}
		for len(pods) < len(flood) {
			var job batchv1.Job
			Eventually(func() bool {
				for _, job = range jobs.All() {
					if job.Namespace == s.ID && pods[job.Labels[api.ResourceNameLabel]] == nil {
						return true
					}
				}
				return false
			}).Should(BeTrue())
			Expect(len(jobs.All())).To(BeNumerically("<=", 1+len(pods)+2))
			pod := jobs.Pod(job)
			jobs.SetStatus(pod, `{initContainerStatuses: [{name: script, image: i, imageID: i, ready: false, restartCount: 0, state: {running: {}}}]}`)
			pods[job.Labels[api.ResourceNameLabel]] = pod
		}
		for name, pod := range pods {
			jobs.Upload(pod, name, "")
			s.AwaitReady(flood[name])
		}
		Expect(jobs.All()).To(HaveLen(len(flood) + 1))
	})

	It("are replaced when a drain uses up their retries, and leave that to Kubernetes where they can", func() {
		s, jobs := startJobs("")
		never := scene.Pipeline("never", "true")
		never.Spec.RestartPolicy = corev1.RestartPolicyNever
		s.Promise(scene.Pipeline("render", "true"), never)
		request := s.Request("one", "{}")
		drained := jobs.Of(request, 1)
		pod := jobs.Pod(drained)
		jobs.SetStatus(pod, `{conditions: [{type: DisruptionTarget, status: "True", reason: EvictionByEvictionAPI}]}`)
		jobs.Fail(drained)

		Expect(jobs.Succeed(request, 2).Spec.PodFailurePolicy).To(BeNil())
		Expect(jobs.Succeed(request, 3).Spec.PodFailurePolicy.Rules).To(ConsistOf(HaveField("Action", batchv1.PodFailurePolicyActionIgnore)))
		s.AwaitReady(request)
		Eventually(s.Events(request)).Should(ContainElement(ContainSubstring("interrupted: render: its pod was disrupted")))
		Expect(s.Events(request)()).NotTo(ContainElement(ContainSubstring("failed")))
	})

	It("say so when they lose pod after pod, and do not run again for one that is lost after its upload", func() {
		s, jobs := startJobs("")
		s.Promise(scene.Pipeline("render", "true"))
		request := s.Request("one", "{}")
		const evicted = `{conditions: [{type: DisruptionTarget, status: "True", reason: TerminationByKubelet}]}`
		for run := range int64(3) {
			job := jobs.Of(request, run+1)
			jobs.SetStatus(jobs.Pod(job), evicted)
			jobs.Fail(job)
		}
		last := jobs.Of(request, 4)
		s.AwaitCause(request, api.PipelineFailingReason, "keep being evicted")

		pod := jobs.Pod(last)
		jobs.Upload(pod, "out", "")
		s.AwaitReady(request)
		jobs.SetStatus(pod, evicted)
		Eventually(jobs.All).Should(ContainElement(And(HaveField("Name", last.Name), HaveField("Spec.Suspend", HaveValue(BeTrue())))))
		Expect(s.Runs(request)()).To(BeEquivalentTo(4))
	})

	It("start again when the manager's Service is made again at another address", func(ctx SpecContext) {
		s, jobs := startJobs("")
		s.Promise(scene.Pipeline("render", "true"))
		request := s.Request("one", "{}")
		jobs.Of(request, 1)
		service := &corev1.Service{ObjectMeta: inSystem("troth-manager")}
		Expect(cluster.Client.Get(ctx, client.ObjectKeyFromObject(service), service)).To(Succeed())
		Expect(cluster.Client.Delete(ctx, service)).To(Succeed())
		service.ResourceVersion, service.UID, service.Spec.ClusterIP, service.Spec.ClusterIPs = "", "", "10.96.0.77", nil
		Expect(cluster.Client.Create(ctx, service)).To(Succeed())
		Expect(jobs.Succeed(request, 2).Spec.Template.Spec.Containers[0].Env).To(ContainElement(HaveField("Value", "10.96.0.77:9443")))
		s.AwaitReady(request)
	})
})
