//go:build long

package security_test

import (
	"encoding/json"
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/kube"
	"github.com/troth-platform/troth/lib/names"
	"github.com/troth-platform/troth/test/scene"
)

// isolate has a Promise's pipelines run in a namespace of their own, which it gives.
func (s *stage) isolate(promise *api.Promise) string {
	GinkgoHelper()
	promise.Spec.Workflows.Config.PipelineNamespace = s.ID + "-jobs"
	s.Namespace(s.ID + "-jobs")
	return s.ID + "-jobs"
}

func requesterSpecs() {
	var s *stage
	BeforeEach(func() {
		s = newStage()
		s.Destination("dev")
	})

	It("moves and removes nothing of a namesake's, whatever metadata and status it writes", func() {
		promise := s.NewPromise(echo())
		s.isolate(promise)
		s.Create(promise)
		s.Destination("prod")
		theirs := s.theirs("orders", "{text: theirs}")
		s.AwaitReady(theirs)
		before := s.files()
		Expect(before).To(HaveLen(1))

		requester, mine := s.requester(), s.NewRequest("orders", "{text: mine}")
		mine.SetLabels(map[string]string{
			api.PromiseNameLabel: "another", api.ResourceNameLabel: "another", api.ResourceNamespaceLabel: s.other, api.PromiseVersionLabel: "v0",
			api.WorkTypeLabel: api.WorkTypePromise, api.TargetDestinationLabel: s.ID + "-prod", api.ReconcileResourcesLabel: "true",
		})
		mine.SetAnnotations(map[string]string{api.FolderAnnotation: "orders", api.DestinationsAnnotation: `{"forged": ["prod"]}`, api.AbandonAnnotation: "true"})
		mine.SetFinalizers([]string{kube.KratixDeleteWorkflows, "kratix.io/promise-cleanup"})
		mine.Object["status"] = map[string]any{"forged": "yes"}
		s.createAs(requester, mine)
		s.AwaitReady(mine)
		Expect(mine.Object["status"]).NotTo(HaveKey("forged"))
		Expect(s.files()).To(And(HaveLen(2), HaveKeyWithValue(ContainSubstring("/orders-"+names.Hash5(s.ID)+"/"), ContainSubstring("mine"))))
		var works api.WorkList
		Expect(s.Client.List(ctx, &works, client.MatchingLabels{api.PromiseNameLabel: s.ID, api.ResourceNamespaceLabel: s.ID})).To(Succeed())
		Expect(works.Items).To(ConsistOf(HaveField("Annotations", Not(Or(ContainElement(ContainSubstring("forged")), HaveKey(api.AbandonAnnotation))))))

		Expect(requester.Status().Patch(ctx, mine, merge("status: {message: forged}"))).To(beForbidden)
		expectShutOut(requester, s.ID, append(outputKinds, "secrets", "resourcebindings.platform.kratix.io")...)
		Expect(requester.Delete(ctx, mine)).To(Succeed())
		s.AwaitGone(mine)
		Expect(s.files()).To(Equal(before))
		Expect(s.Runs(theirs)()).To(BeEquivalentTo(1))
	})

	It("cannot take another's folder by choosing a name", func() {
		promise := s.NewPromise(echo())
		s.isolate(promise)
		s.Create(promise)
		s.AwaitReady(s.Request("orders", "{text: first}"))
		s.AwaitReady(s.theirs("orders", "{text: theirs}"))
		before := s.files()

		mine := s.NewRequest("orders-"+names.Hash5(s.other), "{text: mine}")
		s.createAs(s.requester(), mine)
		Eventually(s.Ready(mine)).Should(And(HavePrefix("False"), ContainSubstring("belongs to WorkPlacement")))
		s.Remove(mine)
		Expect(s.files()).To(Equal(before))
	})

	It("can leave its own output behind by removing the finalizer, until the Promise goes", func() {
		promise := s.Promise(echo())
		requester, mine := s.requester(), s.NewRequest("mine", "{text: mine}")
		s.createAs(requester, mine)
		s.AwaitReady(mine)
		Expect(requester.Patch(ctx, mine, merge(`metadata: {labels: {`+api.PausedLabel+`: "true"}}`))).To(Succeed())
		Expect(requester.Delete(ctx, mine)).To(Succeed())
		Expect(requester.Patch(ctx, mine, merge("metadata: {finalizers: null}"))).To(Succeed())
		s.AwaitGone(mine)
		Consistently(s.files).Should(HaveLen(1))
		s.Remove(promise)
		Expect(s.files()).To(BeEmpty())
	})

	It("cannot overwrite or delete a Secret by having connection details named after it", func() {
		s.Promise(scene.PipelineOf("render", `
compose:
  resources: [{id: one, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: one}}}]
  connectionDetails: {secretName: "${string(request.spec.secret)}", data: {host: example}}`))
		kept := &corev1.Secret{ObjectMeta: named(s.ID, "kept"), StringData: map[string]string{"password": "sesame"}}
		s.Create(kept)
		written := kept.ResourceVersion

		mine := s.NewRequest("mine", "{secret: kept}")
		s.createAs(s.requester(), mine)
		Eventually(s.Ready(mine)).Should(ContainSubstring("the Secret kept exists"))
		Expect(json.Marshal(mine)).NotTo(MatchRegexp("sesame|c2VzYW1l"))
		s.Remove(mine)
		Expect(s.Client.Get(ctx, client.ObjectKeyFromObject(kept), kept)).To(Succeed())
		Expect(kept.ResourceVersion).To(Equal(written))
	})

	It("is not shown the log of the Promise's own pipeline", func() {
		promise := s.NewPromise(echo())
		promise.Spec.Workflows.Promise.Configure = scene.Steps(scene.Pipeline("operator", "false"))
		s.Create(promise)
		job := s.jobs.Of(promise, 1)
		s.jobs.SetStatus(s.jobs.Pod(job), `{initContainerStatuses: [{name: script, state: {terminated: {exitCode: 1, message: sesame}}}]}`)
		Eventually(s.Ready(promise)).Should(ContainSubstring("sesame"))
		s.jobs.Fail(job)

		mine := s.NewRequest("mine", "{text: mine}")
		s.createAs(s.requester(), mine)
		Eventually(s.Ready(mine)).Should(ContainSubstring("Its own pipeline is failing"))
		Expect(json.Marshal(mine)).NotTo(ContainSubstring("sesame"))
		Expect(s.Events(mine)()).NotTo(ContainElement(ContainSubstring("sesame")))
	})

	It("gets no value past a CEL rule by writing at another version", func() {
		promise := s.NewPromise(echo())
		promise.Spec.API = new(scene.Raw(fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: things.%[1]s.example.com}
spec:
  group: %[1]s.example.com
  scope: Namespaced
  names: {kind: Thing, plural: things}
  versions:
    - {name: v1, served: true, storage: false, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {size: {type: string}}}}}}}
    - name: v2
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                size: {type: string}
                text: {type: string, x-kubernetes-validations: [{rule: "self != 'root'", message: is reserved}]}`, s.ID)))
		promise.Spec.Conversions = []api.Conversion{{From: "v1", To: "v2"}, {From: "v2", To: "v1"}}
		s.Create(promise)
		requester, mine := s.requester(), s.NewRequest("mine", "{size: small, text: fine}")
		mine.SetAPIVersion(s.ID + ".example.com/v2")
		s.createAs(requester, mine)
		s.AwaitReady(mine)
		Expect(requester.Patch(ctx, mine, merge("spec: {text: root}"))).To(MatchError(ContainSubstring("is reserved")))

		older := s.NewRequest("mine", "{}")
		Eventually(requester.Get).WithArguments(ctx, client.ObjectKeyFromObject(older), older).Should(Succeed())
		patch, annotations := client.MergeFrom(older.DeepCopy()), older.GetAnnotations()
		for key, value := range annotations {
			annotations[key] = strings.ReplaceAll(value, "fine", "root")
		}
		older.SetAnnotations(annotations)
		Expect(requester.Patch(ctx, older, patch)).To(Succeed())
		s.AwaitCause(mine, api.ConversionFailedReason, "spec.text: is reserved")
		Expect(s.files()).To(ConsistOf(ContainSubstring("fine")))

		Expect(requester.Patch(ctx, mine, merge("spec: {text: mended}"))).To(Succeed())
		s.AwaitReady(mine)
		Expect(s.files()).To(ConsistOf(ContainSubstring("mended")))
	})

	Context("who also may patch the status and create Jobs, outside the pipelineNamespace", func() {
		var owner client.Client
		var mine *unstructured.Unstructured
		var genuine batchv1.Job
		BeforeEach(func() {
			promise := s.NewPromise(scene.Pipeline("render", "true"))
			s.isolate(promise)
			s.Create(promise)
			owner = s.requester(rule(s.ID+".example.com", "things/status", "patch"), rule("batch", "jobs", "create"))
			mine = s.NewRequest("mine", "{}")
			s.createAs(owner, mine)
			genuine = s.jobs.Of(mine, 1)
		})

		It("cannot upload from a Job of its own", func() {
			forged := &batchv1.Job{ObjectMeta: named(s.ID, "forged"), Spec: batchv1.JobSpec{Template: *genuine.Spec.Template.DeepCopy()}}
			ref := strings.ReplaceAll(genuine.Annotations["troth.dev/run-ref"], genuine.Namespace, s.ID)
			forged.Labels, forged.Annotations = map[string]string{api.RunLabel: genuine.Labels[api.RunLabel]}, map[string]string{"troth.dev/run-ref": ref}
			forged.Spec.Template.Labels, forged.Spec.Template.Spec.ServiceAccountName = nil, "requester"
			Expect(owner.Create(ctx, forged)).To(Succeed())
			pod := s.jobs.Pod(*forged)
			Expect(owner.Status().Patch(ctx, mine, merge("status: {troth: {workflow: {namespace: "+s.ID+"}}}"))).To(Succeed())
			s.jobs.Upload(pod, "forged", "")

			s.jobs.Upload(s.jobs.Pod(s.jobs.Of(mine, 2)), "genuine", "")
			s.AwaitReady(mine)
			Expect(s.files()).To(ConsistOf("genuine"))
		})

		It("cannot stop another's run", func() {
			theirs := s.theirs("theirs", "{}")
			job := s.jobs.Of(theirs, 1)
			Expect(owner.Status().Patch(ctx, mine, merge(fmt.Sprintf("status: {troth: {workflow: {run: %q}}}", job.Labels[api.RunLabel])))).To(Succeed())
			Expect(owner.Patch(ctx, mine, merge(`metadata: {labels: {`+api.ManualReconciliationLabel+`: "true"}}`))).To(Succeed())
			Eventually(s.Runs(mine)).Should(BeNumerically(">", 1))
			Expect(s.jobs.Of(theirs, 1).Spec.Suspend).To(HaveValue(BeFalse()))
			for _, request := range []client.Object{mine, theirs} {
				s.Patch(request, `{"metadata": {"annotations": {"`+api.SkipDeleteWorkflowAnnotation+`": "true"}}}`)
			}
		})
	})
}
