//go:build long

package commands_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/troth-platform/troth/lib/programs"
)

func printedBy(ctx context.Context, dir, program string, args ...string) string {
	GinkgoHelper()
	command := exec.CommandContext(ctx, program, args...)
	command.Dir, command.Stderr = dir, GinkgoWriter
	printed, err := command.Output()
	Expect(err).NotTo(HaveOccurred(), string(printed))
	return string(printed)
}

var _ = Describe("troth init, with a container and no engine,", func() {
	BeforeEach(func() {
		needContainers()
		ownImages()
	})

	It("starts a pipeline in shell", func() { scaffolded("--pipeline", "shell").keepsText() })

	It("starts a pipeline in Python", func() {
		if exec.Command("python3", "-c", "import yaml").Run() != nil {
			Skip("this machine has no python3 with PyYAML")
		}
		d := scaffolded("--pipeline", "python")
		d.keepsText()
		d.write("pipeline/requirements.txt", "# pinned\nPyYAML\nnot-installed==1\n")
		Expect(d.render().Err).To(ContainSubstring("lacks the package not-installed; run python3 -m pip install"))
	})

	It("starts a pipeline in Go, as a tidy module with a test of its own", func(ctx SpecContext) {
		GinkgoT().Setenv("CGO_ENABLED", "0")
		d := scaffolded("--pipeline", "go")
		d.keepsText()
		printedBy(ctx, d.path("pipeline"), "go", "mod", "tidy", "-diff")
		printedBy(ctx, d.path("pipeline"), "go", "test", "-vet=off", ".")
		Expect(printedBy(ctx, d.path("pipeline"), "gofmt", "-l", ".")).To(BeEmpty())
	})

	Describe("from a chart", func() {
		var work draft
		var helm func(args ...string) string
		BeforeEach(func(ctx SpecContext) {
			program, err := programs.Find(ctx, programs.Helm, GinkgoWriter)
			Expect(err).NotTo(HaveOccurred())
			work = draft(GinkgoT().TempDir())
			helm = func(args ...string) string { return printedBy(context.Background(), string(work), program, args...) }
			helm("create", "web")
		})
		templated := func(namespace, values string) []*unstructured.Unstructured {
			objects := objectsIn(helm("template", "one", "web", "--skip-tests", "--namespace", namespace, "--values", work.write("values.yaml", values)))
			for _, object := range objects {
				object.SetNamespace(namespace)
			}
			return objects
		}

		It("delivers what helm template gives for the chart that helm create writes", func() {
			d := scaffolded("--from-helm", work.path("web"))
			Expect(d.delivers("default", "{}")).To(And(HaveLen(3), Equal(templated("default", "{}"))))
			const values = `{replicaCount: 3, image: {tag: "1.30"}, podAnnotations: {a.b/c: "no", d: "1e3", e: "x\ny"}, podSecurityContext: {fsGroup: 2000000},
				ingress: {enabled: true, hosts: [{host: a.example.com, paths: [{path: /, pathType: Prefix}]}]}, resources: {limits: {cpu: 0.5}},
				autoscaling: {enabled: true, targetMemoryUtilizationPercentage: 50}, livenessProbe: {httpGet: null, tcpSocket: {port: 80}}, readinessProbe: {httpGet: {port: 81}}}`
			Expect(d.delivers("123", values)).To(And(HaveLen(5), Equal(templated("123", values))))
		})

		It("pulls an archive, delivers its CRDs once, and leaves out hooks for deletion", func() {
			work.write("web/crds/cache.yaml", operatorCRD)
			for name, hook := range map[string]string{"before": "pre-install,pre-upgrade", "after": "post-delete"} {
				work.write("web/templates/"+name+".yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: "+name+", namespace: own, annotations: {helm.sh/hook: '"+hook+"'}}\n")
			}
			helm("package", "web")
			Expect(run("troth", "init", "thing", "--from-helm", work.path("web-0.1.0.tgz"), "--dir", work.path("local"))).To(HaveField("Code", 0))
			server := httptest.NewServer(http.FileServer(http.Dir(work)))
			defer server.Close()
			d := scaffolded("--from-helm", server.URL+"/web-0.1.0.tgz")
			Expect(d.files("pipeline")).To(Equal(work.files("local/pipeline")))
			hooks := slices.DeleteFunc(d.delivers("team", "{}"), func(object *unstructured.Unstructured) bool { return object.GetKind() != "ConfigMap" })
			Expect(hooks).To(ConsistOf(And(HaveField("GetName()", "before"), HaveField("GetNamespace()", "own"))))
			Expect(run("troth", "render", string(d)).Out).To(ContainSubstring("name: caches.operator.example.org"))
		})

		It("keeps the text of every style, and treats a List's items as objects", func() {
			Expect(os.RemoveAll(work.path("web/templates"))).To(Succeed())
			const kept = `apiVersion: v1
kind: ConfigMap
metadata: {name: text}
data:
  folded: >
    some
      more indented
    text
  literal: |+

    kept

  last: >-
    a

    b
---
{apiVersion: example.com/v1, kind: AllowList, metadata: {name: no-list}, items: [{host: a}]}
---
apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: ConfigMap, metadata: {name: item}}
- {apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: ConfigMap, metadata: {name: nested}}]}
`
			work.write("web/templates/all.yaml", kept)
			want := templated("team", "{}")
			work.write("web/templates/all.yaml", kept+"- {apiVersion: v1, kind: ConfigMap, metadata: {name: hook, annotations: {helm.sh/hook: pre-delete}}}\n")
			Expect(scaffolded("--from-helm", work.path("web")).delivers("team", "{}")).To(And(HaveLen(4), Equal(want)))
		})

		It("requires what the chart's schema does", func() {
			work.write("web/values.schema.json", `{"type": "object", "required": ["owner", "replicaCount"], "properties": {"owner": {"type": "string", "pattern": "^team-[a-z]+$"}}}`)
			Expect(scaffolded("--from-helm", work.path("web")).files("tests")).To(HaveKeyWithValue("no-spec/case.yaml", ContainSubstring("failure: is required")))
		})

		It("says what a chart that does not render needs", func() {
			work.write("web/templates/owner.yaml", `# {{ required "set an owner" .Values.owner }}`)
			Expect(run("troth", "init", "thing", "--from-helm", work.path("web"), "--dir", work.path("thing"))).To(And(HaveField("Code", 0), HaveField("Err", ContainSubstring("set an owner"))))
			Expect(draft(work.path("thing")).test("--run", "no-spec")).To(HaveField("Code", 0))
		})

		It("refuses what is no chart", func() {
			Expect(os.Remove(work.path("web/Chart.yaml"))).To(Succeed())
			for chart, want := range map[string]string{work.path("web"): "Chart.yaml", work.path("web/values.yaml"): "cannot be read as a chart's archive", work.path("gone"): "no such folder"} {
				Expect(run("troth", "init", "thing", "--from-helm", chart, "--dir", work.path("thing"))).To(And(HaveField("Code", 1), HaveField("Err", ContainSubstring(want))))
			}
		})
	})
})
