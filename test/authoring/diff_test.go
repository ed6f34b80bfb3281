//go:build long

package authoring_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/internal/preview"
	"github.com/troth-platform/troth/test/scene"
	"github.com/troth-platform/troth/test/storeserver"
)

var _ = Describe("troth diff", func() {
	var s *scene.Scene
	var git *storeserver.Git
	BeforeEach(func() {
		s, git = cluster.NewScene()
		destination := s.NewDestination("dev")
		destination.Spec.Agent = &api.AgentSpec{}
		s.Create(destination)
		s.Agent(destination, cluster.Config, cluster.Config)
	})
	diff := func(file string, flags ...string) outcome {
		GinkgoHelper()
		tip := git.Tip()
		ended := troth(append([]string{"diff", "--kubeconfig", cluster.Kubeconfig, "-f", file}, flags...)...)
		Expect(git.Tip()).To(Equal(tip))
		return ended
	}
	promiseOf := func(pipelines ...*api.Pipeline) *api.Promise {
		promise := s.NewPromise(pipelines...)
		promise.SetGroupVersionKind(api.GroupVersion.WithKind(api.PromiseKind))
		return promise
	}
	effects := func(ended outcome) []preview.Effect {
		GinkgoHelper()
		var report preview.Report
		Expect(json.Unmarshal([]byte(ended.Out), &report)).To(Succeed(), ended.Err)
		return report.Effects
	}
	// allowDana lets a user preview requests, but not read the platform's keys.
	allowDana := func(request *unstructured.Unstructured) {
		s.Create(&rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: s.ID}, Rules: []rbacv1.PolicyRule{
			{APIGroups: []string{api.GroupVersion.Group}, Resources: []string{"promises", "works"}, Verbs: []string{"list"}},
			{APIGroups: []string{request.GroupVersionKind().Group}, Resources: []string{"things"}, Verbs: []string{"get", "patch"}},
		}})
		s.Create(&rbacv1.ClusterRoleBinding{
			ObjectMeta: metav1.ObjectMeta{Name: s.ID}, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: s.ID}, Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: "dana"}},
		})
	}
	const sized = `test "$(field size)" != broken || { echo no such size; exit 1; }
		echo "size: $(field size)" > size.txt; test -z "$KRATIX_DRY_RUN" || test "$(field size)" != dry || echo "$KRATIX_DRY_RUN" > dry.txt
		echo "{apiVersion: v1, kind: Secret, metadata: {name: login, namespace: $KRATIX_OBJECT_NAMESPACE}, stringData: {user: admin7, password: secret-$(field size)}}" > login.yaml`

	It("shows a request's change with its Secrets masked, and exits as kubectl diff does", func(ctx SpecContext) {
		s.Promise(scene.Pipeline("make", sized))
		request := s.Request("one", "{size: small}")
		s.AwaitReady(request)
		folder := s.Folder("dev", "one", "make")[len("dev/"):]

		Expect(diff(fileOf(s.NewRequest("one", "{size: small}")))).To(And(HaveField("Code", 0), HaveField("Out", "")))
		ended := diff(fileOf(s.NewRequest("one", "{size: dry}")))
		Expect(ended.Code).To(Equal(1), ended.Err)
		Expect(ended.Out).To(And(
			ContainSubstring("--- live/%[1]ssize.txt\n+++ proposed/%[1]ssize.txt\n@@ -1 +1 @@\n-size: small\n+size: dry\n", folder),
			ContainSubstring("--- /dev/null\n+++ proposed/%sdry.txt\n@@ -0,0 +1 @@\n+true\n", folder),
			ContainSubstring("+  password: (redacted, changed)\n   user: (redacted)\n"),
		))
		Expect(ended.Out + ended.Err).NotTo(Or(ContainSubstring("secret-"), ContainSubstring("admin7")))
		Expect(diff(fileOf(s.NewRequest("one", "{size: small, unread: true}")))).To(And(HaveField("Code", 0), HaveField("Out", "")))
		Expect(effects(diff(fileOf(s.NewRequest("two", "{size: small}")), "-o", "json"))).To(ConsistOf(HaveField("Changes", And(HaveLen(2), HaveEach(HaveField("Type", BeEquivalentTo("Added")))))))
		Expect(diff(fileOf(s.NewRequest("one", "{size: broken}")))).To(And(HaveField("Code", 2), HaveField("Err", ContainSubstring("no such size"))))
		misspelt := s.NewRequest("one", "{}")
		misspelt.Object["spce"] = true
		Expect(diff(fileOf(misspelt))).To(And(HaveField("Code", 2), HaveField("Err", MatchRegexp(`objects.yaml:\d+: .*spce`))))
		Expect(diff(fileOf(parse("{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}"))).Code).To(Equal(2))

		var things unstructured.UnstructuredList
		things.SetGroupVersionKind(request.GroupVersionKind().GroupVersion().WithKind("ThingList"))
		Expect(cluster.Client.List(ctx, &things)).To(Succeed())
		Expect(things.Items).To(ConsistOf(HaveField("Object", HaveKeyWithValue("spec", map[string]any{"size": "small"}))))

		By("being someone who may not read the platform's keys")
		allowDana(request)
		Eventually(diff).WithArguments(fileOf(s.NewRequest("one", "{size: large}")), "--as", "dana").Should(And(
			HaveField("Code", 1), HaveField("Out", And(ContainSubstring("+size: large"), Not(ContainSubstring("login")))), HaveField("Err", ContainSubstring("login.yaml is not compared")),
		))
	})

	It("shows no generated Secret to someone without the keys, and says which are sure to go", func(ctx SpecContext) {
		s.Promise(scene.Pipeline("make", `echo "secretGenerator: [{name: db, envs: [db.env], literals: [a=hunter1]}]" > kustomization.yaml
			if [ "$(field size)" = large ]; then echo password=hunter2 > db.env; else
			echo "{apiVersion: v1, kind: Secret, metadata: {name: old, namespace: $KRATIX_OBJECT_NAMESPACE}, stringData: {a: hunter3}}" > old.yaml; fi`))
		request := s.Request("one", "{size: small}")
		Eventually(func(g Gomega) {
			var works api.WorkList
			g.Expect(cluster.Client.List(ctx, &works, client.InNamespace(s.ID))).To(Succeed())
			g.Expect(works.Items).To(HaveLen(1))
		}).Should(Succeed())
		allowDana(request)
		Eventually(troth).WithArguments("diff", "--kubeconfig", cluster.Kubeconfig, "-f", fileOf(s.NewRequest("one", "{size: large}")), "--as", "dana").Should(And(
			HaveField("Out", And(MatchRegexp(`Added \S+db.env: Not shown`), MatchRegexp(`Removed \S+old.yaml: Not shown`), Not(ContainSubstring("hunter")))),
			HaveField("Err", ContainSubstring("kustomization.yaml is not compared")),
		))
	})

	It("does not take a sealed file that a step holds on to for removed", func() {
		s.Promise(scene.PipelineOf("make", `
compose:
  resources:
  - id: config
    template: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${request.spec.size}"}}
  - id: login
    template: {apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {of: "${config.metadata.uid}"}}`))
		request := s.Request("one", "{size: small}")
		s.AwaitReady(request)
		allowDana(request)
		Eventually(diff).WithArguments(fileOf(s.NewRequest("one", "{size: large}")), "--as", "dana").Should(And(
			HaveField("Code", 1), HaveField("Out", Not(ContainSubstring("login"))), HaveField("Err", ContainSubstring("login.yaml is not compared")),
		))
	})

	It("gives namesakes in one pipelineNamespace the folders that the platform does", func() {
		promise := s.NewPromise(scene.Pipeline("make", `field size > size.txt`))
		promise.Spec.Workflows.Config.PipelineNamespace = s.ID
		s.Create(promise)
		s.AwaitReady(promise)
		s.AwaitReady(s.Request("one", "{size: small}"))
		s.Create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.ID + "-b"}})
		namesake := func(size string) *unstructured.Unstructured {
			request := s.NewRequest("one", "{size: "+size+"}")
			request.SetNamespace(s.ID + "-b")
			return request
		}
		foretold := effects(diff(fileOf(namesake("small")), "-o", "json"))[0].Changes[0].Path
		Expect(foretold).To(ContainSubstring("/one-"))
		made := namesake("small")
		s.Create(made)
		s.AwaitReady(made)
		Expect(git.Files()).To(HaveKey("dev/" + foretold))
		Expect(effects(diff(fileOf(namesake("large")), "-o", "json"))).To(ConsistOf(HaveField("Changes", ConsistOf(And(HaveField("Type", BeEquivalentTo("Modified")), HaveField("Path", foretold))))))
	})

	It("foretells a changed Promise's effect on each request that follows it", func(ctx SpecContext) {
		promise := s.Promise(scene.Pipeline("make", `echo "$(field size) v1" > size.txt`), scene.Pipeline("dropped", "echo a > a.txt"))
		one, two, pinned := s.Request("one", "{size: small}"), s.Request("two", "{size: large}"), s.Request("pinned", "{size: small}")
		s.AwaitReady(one, two, pinned)
		var bindings api.ResourceBindingList
		Expect(cluster.Client.List(ctx, &bindings, client.InNamespace(s.ID), client.MatchingLabels{api.ResourceNameLabel: "pinned"})).To(Succeed())
		s.Patch(&bindings.Items[0], `{"spec": {"version": "v1"}}`)
		Eventually(func() string { return s.Status(pinned).Troth.Workflow.Binding }).Should(Equal("v1"))

		next := promiseOf(scene.Pipeline("make", `echo "$(field size) v2" > size.txt`))
		next.Labels[api.PromiseVersionLabel] = "v2"
		next.Spec.Dependencies = append(next.Spec.Dependencies, scene.Raw("{apiVersion: v1, kind: ConfigMap, metadata: {name: shared, namespace: "+s.ID+"}}"))
		ended := diff(fileOf(next, s.NewRequest("two", "{size: huge}")), "-o", "json")
		Expect(ended.Code).To(Equal(1), ended.Err)
		changing := func(name, line string) OmegaMatcher {
			return And(HaveField("Name", name), HaveField("Changes", ConsistOf(HaveField("Type", BeEquivalentTo("Removed")), HaveField("Diff", HaveSuffix(line)))))
		}
		Expect(effects(ended)).To(ConsistOf(
			And(HaveField("Name", ""), HaveField("Changes", ConsistOf(HaveField("Diff", ContainSubstring("+  name: shared"))))),
			changing("one", "-small v1\n+small v2\n"), changing("two", "-large v1\n+huge v2\n"),
			And(HaveField("Name", "pinned"), HaveField("Changes", BeEmpty()), HaveField("Notes", ConsistOf(ContainSubstring("bound to version v1")))),
		))

		By("applying it")
		s.Patch(promise, `{"metadata": {"labels": {"kratix.io/promise-version": "v2"}}, "spec": `+string(scene.Raw(textOf(next.Spec)).Raw)+`}`)
		Eventually(git.Files).Should(And(HaveKeyWithValue(s.Folder("dev", "one", "make")+"size.txt", []byte("small v2\n")),
			Not(HaveKey(s.Folder("dev", "one", "dropped")+"a.txt")), Not(HaveKey(s.Folder("dev", "two", "dropped")+"a.txt"))))
		s.AwaitReady(promise, one, two, pinned)
		Eventually(func(g Gomega) { g.Consistently(git.Tip).Should(Equal(git.Tip())) }).Should(Succeed())
		Expect(diff(fileOf(next)).Code).To(BeZero())
		Expect(diff(fileOf(s.NewRequest("pinned", "{size: large}"))).Out).To(HaveSuffix("-small v1\n+large v1\n"))
	})

	It("builds a new Promise's image from the folder beside it", func() {
		promise, install := promiseOf(), scene.Pipeline("install", "")
		install.Spec.Containers[0] = api.Container{Name: "script", Image: "troth.local/diff-test-pipeline:dev"}
		promise.Spec.Workflows.Promise.Configure = scene.Steps(install)
		file := fileOf(promise)
		script := filepath.Join(filepath.Dir(file), "pipeline", "main.sh")
		Expect(os.Mkdir(filepath.Dir(script), 0o755)).To(Succeed())
		Expect(os.WriteFile(script, []byte("#!/bin/sh\necho "+s.ID+" > /kratix/output/built.txt\n"), 0o755)).To(Succeed())
		ended := diff(file)
		Expect(ended.Out).To(HaveSuffix("built.txt\n@@ -0,0 +1 @@\n+"+s.ID+"\n"), ended.Err)
	})

	It("shows a composition what its worker has, and containers the platform's Secrets", func() {
		s.Create(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: s.ID, Name: "cloud"}, StringData: map[string]string{"region": "north"}})
		reader := scene.Pipeline("tell", `echo "$region $(field size) $(field configUID)" > told.txt`)
		reader.Spec.Containers[0].EnvFrom = []corev1.EnvFromSource{{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: "cloud"}}}}
		s.Promise(scene.PipelineOf("make", `
compose:
  resources:
  - id: config
    template: {apiVersion: v1, kind: ConfigMap, metadata: {name: config}, data: {size: "${request.spec.size}"}}
  - id: backup
    template: {apiVersion: v1, kind: ConfigMap, metadata: {name: backup}, data: {of: "${config.metadata.uid}-${config.data.size}"}}
  - id: extra
    includeWhen: ["${request.spec.size == 'small'}"]
    template: {apiVersion: v1, kind: ConfigMap, metadata: {name: extra}, data: {of: "${backup.metadata.name}"}}
  status: {configUID: "${config.metadata.uid}"}`), reader)
		request := s.Request("one", "{size: small}")
		s.AwaitReady(request)
		uid, _, _ := unstructured.NestedString(current(request).Object, "status", "configUID")

		Expect(diff(fileOf(s.NewRequest("one", "{size: small, unread: true}")))).To(Equal(outcome{}))
		Expect(diff(fileOf(s.NewRequest("one", "{size: large}")))).To(And(HaveField("Code", 1), HaveField("Err", ""), HaveField("Out", And(
			ContainSubstring("-  of: %[1]s-small\n+  of: %[1]s-large\n", uid), ContainSubstring("extra.yaml\n+++ /dev/null"), ContainSubstring("+north large %s\n", uid),
		))))
		Expect(diff(fileOf(s.NewRequest("two", "{size: large}")))).To(And(HaveField("Code", 1), HaveField("Err", ContainSubstring("The rest of its output is not compared"))))
	})

	It("calls a hook once, with its real children, and only where it is told to", func() {
		var dry atomic.Int64
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			var seen struct {
				Parent   struct{ Spec struct{ Size string } }
				Children map[string]map[string]struct{ Metadata struct{ UID string } }
			}
			_ = json.NewDecoder(r.Body).Decode(&seen)
			if seen.Parent.Spec.Size == "large" {
				dry.Add(1)
			}
			_, _ = fmt.Fprintf(w, `{"children": [{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "c"}, "data": {"size": %q, "exists": "%t"}}]}`,
				seen.Parent.Spec.Size, seen.Children["ConfigMap.v1"]["c"].Metadata.UID != "")
		}))
		DeferCleanup(server.Close)
		s.Promise(scene.PipelineOf("ask", `{webhook: {sync: {url: "`+server.URL+`"}, childResources: [{apiVersion: v1, resource: configmaps, updateStrategy: {method: InPlace}}]}}`))
		request := s.Request("one", "{size: small}")
		Eventually(git.Files).Should(HaveKeyWithValue(s.Folder("dev", "one", "ask")+"configmaps.yaml", ContainSubstring(`exists: "true"`)))
		s.AwaitReady(request)

		larger := fileOf(s.NewRequest("one", "{size: large}"))
		Expect(diff(larger)).To(And(HaveField("Code", 1), HaveField("Out", ""), HaveField("Err", ContainSubstring("--hook ask="))))
		Expect(dry.Load()).To(BeZero())
		Expect(diff(larger, "--hook", "ask="+server.URL).Out).To(ContainSubstring("   exists: \"true\"\n-  size: small\n+  size: large\n"))
		Expect(dry.Load()).To(BeEquivalentTo(1))
	})
})

func textOf(value any) string {
	GinkgoHelper()
	text, err := yaml.Marshal(value)
	Expect(err).NotTo(HaveOccurred())
	return string(text)
}
