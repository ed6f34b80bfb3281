//go:build long

package admission_test

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/test/scene"
)

func editAPI(promise *api.Promise, from, to string) {
	GinkgoHelper()
	Expect(string(promise.Spec.API.Raw)).To(ContainSubstring(from))
	promise.Spec.API.Raw = bytes.ReplaceAll(promise.Spec.API.Raw, []byte(from), []byte(to))
}

func withAPI(promise *api.Promise, from, to string) string {
	GinkgoHelper()
	edited := promise.DeepCopy()
	editAPI(edited, from, to)
	return fmt.Sprintf(`{"spec": {"api": %s}}`, edited.Spec.API.Raw)
}

func annotating(key, value string) string {
	return fmt.Sprintf(`{"metadata": {"annotations": {%q: %q}}}`, key, value)
}

func unmountable() *api.Pipeline {
	pipeline := scene.Pipeline("mounts", "true")
	pipeline.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "absent", MountPath: "/absent"}}
	return pipeline
}

// composing gives a Promise one pipeline with this composition.
func composing(composition string) func(*api.Promise) {
	return func(promise *api.Promise) {
		promise.Spec.Workflows.Resource.Configure[0] = scene.Raw("{apiVersion: platform.kratix.io/v1alpha1, kind: Pipeline, metadata: {name: a}, spec: {compose: " + composition + "}}")
	}
}

const composed = "spec.workflows.resource.configure[0].spec.compose."

func newBucket(name string, secret *corev1.SecretReference) *api.BucketStateStore {
	return &api.BucketStateStore{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       api.BucketStateStoreSpec{StateStoreCore: api.StateStoreCore{SecretRef: secret}, BucketName: "bucket", Endpoint: "127.0.0.1:1"},
	}
}

func newRelease(name, url string) *api.PromiseRelease {
	return &api.PromiseRelease{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: api.PromiseReleaseSpec{SourceRef: api.SourceReference{Type: "http", URL: url}}}
}

var _ = Describe("admission", Ordered, ContinueOnFailure, func() {
	var s *scene.Scene
	BeforeAll(func() { startManager() })
	BeforeEach(func() { s = scene.New(cluster.Client) })

	DescribeTable("refuses a new Promise with",
		func(edit func(*api.Promise), fragments ...string) {
			promise := s.NewPromise(scene.Pipeline("render", "true"))
			Expect(warningsOn(promise)).To(BeEmpty())
			edit(promise)
			Expect(offer(promise)).To(refusal(fragments...))
		},
		Entry("a schema that the API server refuses", func(p *api.Promise) { editAPI(p, `"type":"object","x-`, `"type":"thing","x-`) }, "spec.api: ", `Unsupported value: "thing"`),
		Entry("a typo in an expression", composing("{status: {a: '${request.metadata.naem}'}}"), composed+"status.a", "naem"),
		Entry("a cycle", composing("{resources: [{id: a, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: '${a.metadata.uid}'}}}]}"),
			composed+"resources[0].template.metadata.name", "cycle"),
		Entry("an expression that would run too long", composing("{status: {a: '${lists.range(5000).map(x, lists.range(5000))}'}}"), composed+"status.a", "too long"),
		Entry("a cluster scope", func(p *api.Promise) { editAPI(p, "Namespaced", "Cluster") }, "must be Namespaced"),
		Entry("an unknown field in a pipeline", func(p *api.Promise) {
			p.Spec.Workflows.Promise.Delete = append(p.Spec.Workflows.Promise.Delete, scene.Raw("{apiVersion: platform.kratix.io/v1alpha1, kind: Pipeline, spec: {steps: []}}"))
		}, `spec.workflows.promise.delete[0]: unknown field "spec.steps"`),
		Entry("a long pipeline name", func(p *api.Promise) {
			p.Spec.Workflows.Resource.Configure = scene.Steps(scene.Pipeline(strings.Repeat("n", 61-len(p.Name+"-resource-configure-")), "true"))
		}, "has 61 characters"),
		Entry("a Job that the API server refuses", func(p *api.Promise) { p.Spec.Workflows.Resource.Delete = scene.Steps(unmountable()) },
			"spec.workflows.resource.delete[0]", `Not found: "absent"`),
		Entry("a missing pipelineNamespace", func(p *api.Promise) { p.Spec.Workflows.Config.PipelineNamespace = "absent" }, `namespace "absent" is not found`),
		Entry("a short interval", func(p *api.Promise) { p.Spec.Workflows.Config.ReconciliationInterval = "59s" }, "at least 1m"),
		Entry("an interval that is no duration", func(p *api.Promise) { p.Spec.Workflows.Config.ReconciliationInterval = "1d" }, "at least 1m"),
		Entry("a short interval in the annotation", func(p *api.Promise) { p.Annotations = map[string]string{api.IntervalAnnotation: "59s"} }, "at least 1m"),
		Entry("a long name", func(p *api.Promise) { p.Name = strings.Repeat("n", 64) }, "at most 63"),
	)

	It("accepts every sample", func() {
		files, err := filepath.Glob("../../samples/*/promise.yaml")
		Expect(err).NotTo(HaveOccurred())
		Expect(files).NotTo(BeEmpty())
		for _, file := range files {
			content, err := os.ReadFile(file)
			Expect(err).NotTo(HaveOccurred())
			promise := &api.Promise{}
			Expect(yaml.UnmarshalStrict(content, promise)).To(Succeed(), file)
			Expect(offer(promise)).To(Succeed(), file)
		}
	})

	It("leaves nothing behind of what it tries", func(ctx SpecContext) {
		promise := s.NewPromise(scene.Pipeline("render", "true"))
		promise.Spec.Workflows.Config.PipelineNamespace = s.ID
		Expect(offer(promise)).To(Succeed())
		for _, list := range []*metav1.PartialObjectMetadataList{
			{TypeMeta: metav1.TypeMeta{APIVersion: "batch/v1", Kind: "JobList"}},
			{TypeMeta: metav1.TypeMeta{APIVersion: apiextensionsv1.SchemeGroupVersion.String(), Kind: "CustomResourceDefinitionList"}},
		} {
			Expect(cluster.Client.List(ctx, list, client.MatchingLabels{api.PromiseNameLabel: s.ID})).To(Succeed())
			Expect(list.Items).To(BeEmpty())
		}
	})

	It("keeps a kind to its Promise, and an API to its identity", func() {
		promise := s.Promise()
		rival := s.NewPromise()
		rival.Name += "-rival"
		Expect(offer(rival)).To(refusal("is served by Promise " + s.ID + ";"))
		s.AwaitReady(promise)
		editAPI(rival, "things", "items")
		Expect(offer(rival)).To(refusal("(kind Thing) is served by Promise " + s.ID + ";"))

		Expect(patch(promise, `{"spec": {"api": null}}`)).To(refusal("cannot be removed"))
		Expect(patch(promise, withAPI(promise, "things", "items"))).To(refusal("metadata.name is immutable"))
		Expect(patch(promise, withAPI(promise, `"Thing"`, `"Item"`))).To(refusal("spec.names is immutable"))
		Expect(patch(promise, withAPI(promise, "apiextensions.k8s.io/v1", "apiextensions.k8s.io/v1beta1"))).To(refusal("must have apiVersion"))
		Expect(patch(promise, withAPI(promise, `"name":"v1"`, `"name":"v2"`))).To(refusal("must keep v1 while requests may be stored at it"))
		Expect(patch(promise, annotating(api.IntervalAnnotation, "soon"))).To(refusal("at least 1m"))
		Expect(patch(promise, withAPI(promise, `"properties":{`, `"description":"A thing","properties":{`))).To(Succeed())
	})

	It("warns about requirements, the 2022 format and delete pipelines that never run", func() {
		required := &api.Promise{ObjectMeta: metav1.ObjectMeta{Name: s.ID + "-base", Labels: map[string]string{api.PromiseVersionLabel: "v1"}}}
		s.Create(required)
		s.AwaitReady(required)
		Expect(patch(required, `{"metadata": {"labels": {"kratix.io/promise-version": "v2"}}}`)).To(Succeed())

		promise := s.NewPromise()
		promise.Spec.API, promise.Spec.XaasCRD, promise.Spec.XaasRequestPipeline = nil, promise.Spec.API, []string{"image"}
		promise.Spec.Workflows.Resource.Delete = scene.Steps(scene.Pipeline("a", "true"), scene.Pipeline("b", "true"))
		promise.Spec.RequiredPromises = []api.RequiredPromise{
			{Name: required.Name}, {Name: required.Name, Version: "v1"}, {Name: required.Name, Version: "v2"}, {Name: required.Name, Version: "v3"}, {Name: "not/there"},
		}
		Expect(warningsOn(promise)).To(ConsistOf(
			"the 2022 Promise format is deprecated; use spec.api for xaasCrd, spec.workflows.resource.configure for xaasRequestPipeline",
			HavePrefix("spec.workflows.resource.delete lists 2 pipelines, and only the first runs"),
			And(HavePrefix("spec.requiredPromises[3]"), ContainSubstring(`no revision at "v3"`)),
			HavePrefix(`spec.requiredPromises[4]: Promise "not/there" is not installed`),
		))
	})

	It("guards the revisions that are in use, and lets them go with their Promise", func(ctx SpecContext) {
		promise := s.Promise()
		revisions := func() (byVersion map[string]*api.PromiseRevision) {
			var list api.PromiseRevisionList
			Expect(cluster.Client.List(ctx, &list, client.MatchingLabels{api.PromiseNameLabel: s.ID})).To(Succeed())
			byVersion = map[string]*api.PromiseRevision{}
			for i := range list.Items {
				byVersion[list.Items[i].Spec.Version] = &list.Items[i]
			}
			return byVersion
		}
		for _, version := range []string{"v1", "v2", "v3"} {
			Expect(patch(promise, `{"metadata": {"labels": {"kratix.io/promise-version": "`+version+`"}}}`)).To(Succeed())
			Eventually(revisions).Should(HaveKeyWithValue(version, HaveField("Status.Latest", true)))
		}
		s.Create(&api.ResourceBinding{
			ObjectMeta: metav1.ObjectMeta{Namespace: s.ID, Name: "pin", Labels: map[string]string{api.PromiseNameLabel: s.ID, api.ResourceNameLabel: "orders"}},
			Spec:       api.ResourceBindingSpec{Version: "v1", PromiseRef: api.PromiseReference{Name: s.ID}, ResourceRef: api.ResourceReference{Namespace: s.ID, Name: "orders"}},
		})
		request := s.Request("orders", "{}")
		all := revisions()
		Expect(patch(all["v1"], annotating(api.IntervalAnnotation, "10s"))).To(refusal("at least 1m"))
		Expect(patch(all["v1"], annotating(api.IntervalAnnotation, "10m"))).To(Succeed())
		Expect(cluster.Client.Delete(ctx, all["v3"])).To(refusal("can not delete the latest PromiseRevision"))
		Expect(cluster.Client.Delete(ctx, all["v2"])).To(Succeed())
		Expect(cluster.Client.Delete(ctx, all["v1"])).To(refusal(s.ID+"/orders", api.SkipRequestCleanupAnnotation))
		Expect(patch(all["v1"], annotating(api.SkipRequestCleanupAnnotation, "true"))).To(Succeed())
		Expect(cluster.Client.Delete(ctx, all["v1"])).To(Succeed())
		s.AwaitCause(request, api.VersionUnavailableReason, `"v1"`)

		s.Remove(promise)
		Expect(revisions()).To(BeEmpty())
	})

	It("fetches a new release's Promise", func() {
		source := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, request *http.Request) {
			labels, found := map[string]string{"/v1": "{kratix.io/promise-version: v1}", "/unlabelled": "{}"}[request.URL.Path]
			if !found {
				http.NotFound(reply, request)
				return
			}
			fmt.Fprintf(reply, "apiVersion: platform.kratix.io/v1alpha1\nkind: Promise\nmetadata: {name: released, labels: %s}\n", labels)
		}))
		DeferCleanup(source.Close)
		Expect(offer(newRelease(s.ID, ""))).To(refusal("spec.sourceRef.url: Required value"))
		Expect(offer(newRelease(s.ID, source.URL+"/absent"))).To(refusal("404"))
		Expect(warningsOn(newRelease(s.ID, source.URL+"/unlabelled"))).To(ConsistOf(ContainSubstring("has no label")))
		release := newRelease(s.ID, source.URL+"/v1")
		Expect(warningsOn(release)).To(BeEmpty())
		release.Spec.Version = "v2"
		Expect(warningsOn(release)).To(ConsistOf(ContainSubstring(`has version "v1" and spec.version is "v2"`)))
		release.Spec.SourceRef.SecretRef = &corev1.SecretReference{Namespace: s.ID, Name: "absent"}
		Expect(offer(release)).To(refusal(s.ID+"/absent", "not found"))
	})

	It("gives each Destination a folder of its own, and a layout that works", func(ctx SpecContext) {
		s.Store = api.StateStoreReference{Kind: api.BucketStateStoreKind, Name: s.ID}
		Expect(warningsOn(s.NewDestination("dev"))).To(ConsistOf(ContainSubstring(`BucketStateStore "` + s.ID + `" is not found`)))
		s.Create(newBucket(s.ID, &corev1.SecretReference{Namespace: s.ID, Name: "absent"}))
		Expect(warningsOn(s.NewDestination("dev"))).To(BeEmpty())
		dev, prod := s.Destination("dev"), s.Destination("prod")
		Expect(patch(prod, `{"spec": {"path": "dev/"}}`)).To(refusal("is the path of Destination " + dev.Name))
		Expect(patch(prod, `{"spec": {"path": ""}}`)).To(refusal("spec.path"))
		Expect(patch(prod, `{"spec": {"stateStoreRef": null}}`)).To(refusal("spec.stateStoreRef: Required"))
		other := s.NewDestination("other")
		other.Spec.Path = "dev"
		Expect(offer(other)).To(refusal("is the path of Destination " + dev.Name))

		other.Spec.Path, other.Spec.Filepath, other.Spec.Agent = "other", api.Filepath{Mode: api.FilepathModeAggregated}, &api.AgentSpec{}
		Expect(offer(other)).To(Succeed())
		other.Spec.Encryption = &api.Encryption{AgentKey: &api.AgentKey{}}
		Expect(offer(other)).To(refusal("remove spec.encryption, or use another layout"))
		Expect(patch(dev, `{"spec": {"encryption": {"agentKey": {}}}}`)).To(refusal("only an agent can make this key"))
		Expect(patch(dev, `{"spec": {"encryption": {"recipients": ["age1typo"]}}}`)).To(refusal("spec.encryption.recipients[0]: this is not an age public key"))
		other.Spec.Agent, other.Spec.Encryption = nil, nil
		s.Create(other)
		Expect(other.Spec.Filepath.Filename).To(Equal("aggregated.yaml"))
		Expect(patch(other, `{"spec": {"filepath": {"filename": "../all.yaml"}}}`)).To(refusal("spec.filepath.filename"))
		Expect(patch(other, `{"spec": {"filepath": {"filename": "all.yaml"}}}`)).To(Succeed())
		Expect(cluster.Client.Get(ctx, client.ObjectKeyFromObject(other), other)).To(Succeed())
		Expect(other.Spec.Filepath.Filename).To(Equal("all.yaml"))
	})

	It("wants a bucket's Secret in full, unless it uses IAM", func() {
		for _, secret := range []*corev1.SecretReference{nil, {Name: "keys"}, {Namespace: s.ID}} {
			Expect(offer(newBucket(s.ID, secret))).To(refusal("needs secretRef.name and secretRef.namespace"))
		}
		store := newBucket(s.ID, nil)
		store.Spec.AuthMethod = "IAM"
		Expect(offer(store)).To(Succeed())
	})

	It("lets a DryRun name only a request that its writer may read", func(ctx SpecContext) {
		other := s.ID + "-other"
		s.Namespace(other)
		grant := func(namespace string, rule rbacv1.PolicyRule) {
			meta := metav1.ObjectMeta{Namespace: namespace, Name: "developers"}
			s.Create(&rbacv1.Role{ObjectMeta: meta, Rules: []rbacv1.PolicyRule{rule}})
			s.Create(&rbacv1.RoleBinding{ObjectMeta: meta, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: meta.Name}, Subjects: []rbacv1.Subject{{Kind: "Group", Name: "developers"}}})
		}
		grant(s.ID, rbacv1.PolicyRule{APIGroups: []string{api.GroupVersion.Group, s.ID + ".example.com"}, Resources: []string{"dryruns", "things"}, Verbs: []string{"get", "create", "patch"}})
		grant(other, rbacv1.PolicyRule{APIGroups: []string{s.ID + ".example.com"}, Resources: []string{"things"}, ResourceNames: []string{"shared"}, Verbs: []string{"get"}})
		developer := connect(func(config *rest.Config) {
			config.Impersonate = rest.ImpersonationConfig{UserName: "developer", Groups: []string{"developers"}}
		})
		newDryRun := func(namespace, name string) *api.DryRun {
			return &api.DryRun{ObjectMeta: metav1.ObjectMeta{Namespace: s.ID, Name: "preview"}, Spec: api.DryRunSpec{
				PromiseRef: api.PromiseReference{Name: s.ID}, ResourceRequestRef: api.DryRunTarget{Namespace: namespace, Name: name}, Resource: scene.Raw("{}"),
			}}
		}
		try := func(namespace, name string) error {
			return developer.Create(ctx, newDryRun(namespace, name), client.DryRunAll)
		}

		Eventually(try).WithArguments("", "private").Should(refusal("install the Promise first"))
		Expect(try(other, "shared")).To(refusal("install the Promise first"))
		Expect(offer(newDryRun(other, "shared"))).To(Succeed(), "an administrator may read whatever the Promise will serve")
		s.Promise()
		Eventually(try).WithArguments(other, "shared").Should(Succeed())
		Expect(try("", "private")).To(Succeed())
		Expect(try(s.ID, "private")).To(Succeed())
		Expect(try(other, "private")).To(refusal(`"developer" may not get things.`, other))

		stored := newDryRun(other, "shared")
		s.Create(stored)
		retarget := client.MergeFrom(stored.DeepCopy())
		stored.Spec.ResourceRequestRef.Name = "private"
		Expect(developer.Patch(ctx, stored, retarget)).To(refusal("may not get"))
	})
})
