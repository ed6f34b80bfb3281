//go:build long

package security_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/kube"
	"github.com/troth-platform/troth/test/scene"
)

// inside has the token that a Job's containers have.
func inside(job batchv1.Job) client.Client {
	GinkgoHelper()
	return as(job.Namespace, job.Spec.Template.Spec.ServiceAccountName)
}

func pipelineSpecs() {
	var s *stage
	BeforeEach(func() {
		s = newStage()
		s.Destination("dev")
	})

	It("of a request reaches requests of its kind in its namespace, and nothing else", func() {
		promise := s.Promise(scene.Pipeline("render", "true"))
		mine, neighbour, theirs := s.Request("mine", "{}"), s.Request("neighbour", "{}"), s.theirs("theirs", "{}")
		pipeline := inside(s.jobs.Succeed(mine, 1))
		s.jobs.Succeed(neighbour, 1)
		s.jobs.Succeed(theirs, 1)

		note := merge("status: {note: hello}")
		Eventually(pipeline.Status().Patch).WithArguments(ctx, mine, note).Should(Succeed())
		Expect(pipeline.Status().Patch(ctx, neighbour, note)).To(Succeed(), "Kratix's contract allows it")
		Expect(pipeline.Status().Patch(ctx, theirs, note)).To(beForbidden)
		Expect(pipeline.Delete(ctx, neighbour)).To(beForbidden)
		Expect(pipeline.Create(ctx, &api.Work{ObjectMeta: named(s.ID, "forged")})).To(beForbidden)
		Expect(pipeline.Patch(ctx, promise, merge("metadata: {labels: {a: b}}"))).To(beForbidden)
		expectShutOut(pipeline, s.ID, append(outputKinds, "secrets", "pods", "jobs.batch", "serviceaccounts/token",
			"roles.rbac.authorization.k8s.io", "resourcebindings.platform.kratix.io", "dryruns.platform.kratix.io")...)
		expectShutOut(pipeline, "", "promises.platform.kratix.io", "destinations.platform.kratix.io", "gitstatestores.platform.kratix.io")
	})

	It("of a Promise edits its labels and status, and neither its spec nor another Promise", func() {
		other := &api.Promise{ObjectMeta: named("", s.other)}
		s.Create(other)
		operator, promise := scene.Pipeline("operator", "true"), s.NewPromise()
		promise.Spec.Workflows.Promise.Configure = scene.Steps(operator)
		s.Create(promise)
		pipeline := inside(s.jobs.Succeed(promise, 1))

		label := merge("metadata: {labels: {a: b}}")
		Eventually(pipeline.Patch).WithArguments(ctx, kube.Copy(promise), label).Should(Succeed())
		Expect(pipeline.Status().Patch(ctx, kube.Copy(promise), merge("status: {message: hello}"))).To(Succeed())
		Expect(pipeline.Patch(ctx, other, label)).To(beForbidden)
		Expect(pipeline.Status().Patch(ctx, other, merge("status: {message: hello}"))).To(beForbidden)
		Expect(pipeline.Create(ctx, &api.Promise{ObjectMeta: named("", s.ID+"-new")})).To(beForbidden)
		expectShutOut(pipeline, api.SystemNamespace, append(outputKinds, "secrets", "promiserevisions.platform.kratix.io")...)

		operator.Spec.RBAC.Permissions = []api.Permission{{ResourceNamespace: "*", PolicyRule: rule(api.GroupVersion.Group, "promises", "patch")}}
		widen := func(user client.Client) error {
			widened := kube.Copy(promise)
			widened.Spec.Workflows.Promise.Configure = scene.Steps(operator)
			return user.Patch(ctx, widened, client.MergeFrom(promise), client.DryRunAll)
		}
		Eventually(widen).WithArguments(pipeline).Should(MatchError(ContainSubstring("may not change the spec of its Promise")))

		By("leaving an author of this one Promise alone")
		only := rule(api.GroupVersion.Group, "promises", "patch")
		only.ResourceNames = []string{s.ID}
		Expect(widen(s.user("author", "", rule("", "namespaces", "list"), only))).To(Succeed())

		By("allowing what the author lists")
		listed := kube.Copy(promise)
		listed.Spec.Workflows.Promise.Configure = scene.Steps(operator)
		s.Respec(listed)
		s.jobs.Succeed(listed, 2)
		Eventually(pipeline.Patch).WithArguments(ctx, listed, merge("spec: {destinationSelectors: null}"), client.DryRunAll).Should(Succeed())
	})

	It("speaks only for its own run, and keeps its Secrets out of the requester's namespace", func() {
		render := scene.Pipeline("render", "true")
		render.Spec.Containers[0].EnvFrom = []corev1.EnvFromSource{{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: "cloud"}}}}
		promise := s.NewPromise(render)
		shared := s.isolate(promise)
		s.Create(&corev1.Secret{ObjectMeta: named(shared, "cloud"), StringData: map[string]string{"key": "sesame"}})
		s.Create(promise)
		mine, theirs := s.Request("mine", "{}"), s.theirs("theirs", "{}")
		myJob, theirJob := s.jobs.Of(mine, 1), s.jobs.Of(theirs, 1)

		// The two runs share an account, so only the pod's owner tells them apart.
		posing := *myJob.DeepCopy()
		posing.Spec.Template.ObjectMeta = theirJob.Spec.Template.ObjectMeta
		s.jobs.Upload(s.jobs.Pod(posing), "mine", "")
		s.AwaitReady(mine)
		Expect(s.files()).To(And(HaveLen(1), HaveKey(ContainSubstring("/mine/"))))
		Expect(s.Ready(theirs)()).To(HavePrefix("Unknown / PipelineRunning"))
		s.jobs.Succeed(theirs, 1)

		Expect(inside(myJob).Patch(ctx, theirs, merge("spec: {a: b}"), client.DryRunAll)).To(Succeed(), "Kratix's contract allows it")
		Expect(theirJob.Namespace).To(Equal(shared))
		for _, list := range []client.ObjectList{&corev1.SecretList{}, &corev1.ServiceAccountList{}, &rbacv1.RoleBindingList{}, &batchv1.JobList{}, &api.WorkList{}} {
			Expect(s.Client.List(ctx, list, client.InNamespace(s.other))).To(Succeed())
			Expect(list).To(HaveField("Items", BeEmpty()))
		}
	})

	It("is not put into a binding that grants another role", func() {
		id := s.ID + "-resource-configure-render"
		s.Promise(scene.Pipeline("render", "true"))
		namesake := &rbacv1.RoleBinding{ObjectMeta: named(s.ID, id), RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "cluster-admin"}}
		namesake.Labels = map[string]string{api.PromiseNameLabel: s.ID}
		s.Create(namesake)
		mine := s.Request("mine", "{}")
		Eventually(s.Ready(mine)).Should(ContainSubstring("binds the ClusterRole cluster-admin"))
		expectShutOut(as(s.ID, id), s.ID, "secrets")
	})
}
