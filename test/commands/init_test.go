package commands_test

import (
	"os"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/troth-platform/troth/lib/manifest"
	"github.com/troth-platform/troth/test/scene"
)

const operatorCRD = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: caches.operator.example.org}
spec:
  group: operator.example.org
  scope: Namespaced
  names: {kind: Cache, plural: caches}
  versions:
    - {name: v1beta1, served: false, storage: false, schema: {openAPIV3Schema: {type: object}}}
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [memory]
              properties:
                memory: {type: string, pattern: '^[0-9]+(Mi|Gi)$'}
                replicas: {type: integer, default: 1}
                expires: {type: string, format: date-time}
                settings: {type: object, x-kubernetes-preserve-unknown-fields: true}
            extra-data: {type: string, default: more}
            status: {type: object, properties: {ready: {type: boolean}}}
`

// scaffolded is a new Promise named thing, which is valid and passes its cases.
func scaffolded(flags ...string) draft {
	GinkgoHelper()
	d := draft(GinkgoT().TempDir())
	Expect(run(append([]string{"troth", "init", "thing", "--group", "example.com", "--dir", string(d)}, flags...)...)).To(HaveField("Code", 0))
	Expect(run("troth", "validate", string(d))).To(Equal(outcome{Out: "2 objects checked: 0 errors, 0 warnings\n"}))
	Expect(d.test()).To(And(HaveField("Code", 0), HaveField("Out", HaveSuffix("2 passed, 0 failed\n"))))
	return d
}

// delivers gives the objects for a request of a scaffold.
func (d draft) delivers(namespace, spec string) []*unstructured.Unstructured {
	GinkgoHelper()
	d.write("request.yaml", `{"apiVersion": "example.com/v1alpha1", "kind": "Thing", "metadata": {"name": "one", "namespace": "`+namespace+`"}, "spec": `+string(scene.Raw(spec).Raw)+"}")
	report, files := d.report()
	Expect(files).To(HaveLen(1), report.Message)
	for _, content := range files {
		return objectsIn(content)
	}
	return nil
}

func objectsIn(content string) (objects []*unstructured.Unstructured) {
	GinkgoHelper()
	parsed, err := manifest.Parse(map[string][]byte{"objects.yaml": []byte(content)})
	Expect(err).NotTo(HaveOccurred())
	for _, object := range parsed {
		objects = append(objects, object.Unstructured)
	}
	return objects
}

// keepsText checks that a starter gives the same object as the others, whatever the greeting looks like to YAML.
func (d draft) keepsText() {
	GinkgoHelper()
	for _, greeting := range []string{`"y"`, `"1e3"`, `"="`, `"2030-01-01"`, `""`, `"é: ${x} $(HOME) # \"\n---\nkind: Secret\n"`} {
		Expect(d.delivers("team", `{"greeting": `+greeting+`}`)).To(Equal(objectsIn(
			`{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "thing-one", "namespace": "team"}, "data": {"greeting": `+greeting+`}}`)), greeting)
	}
}

var _ = Describe("troth init", func() {
	It("starts a composition", func() { scaffolded().keepsText() })

	It("wraps an operator's kind, and passes on all of a spec", func() {
		d := scaffolded("--from-crd", draft(GinkgoT().TempDir()).write("crd.yaml", operatorCRD))
		const spec = `memory: 2Gi, expires: "2030-01-01T01:00:00+01:00", settings: {a: [1, {b: "${c}"}]}`
		Expect(d.delivers("team", "{"+spec+"}")).To(Equal(objectsIn(
			"{apiVersion: operator.example.org/v1, kind: Cache, metadata: {name: one, namespace: team}, extra-data: more, spec: {replicas: 1, " + spec + "}}")))
		Expect(run("troth", "render", string(d)).Out).To(ContainSubstring("name: caches.operator.example.org"))
	})

	It("writes the folder of the Promise's name, and overwrites nothing", func() {
		here := draft(GinkgoT().TempDir())
		GinkgoT().Chdir(string(here))
		here.write("on/.gitignore", "mine")
		Expect(run("troth", "init", "on")).To(And(HaveField("Code", 0), HaveField("Out", HaveSuffix("troth test on\n"))))
		Expect(run("troth", "test", "on")).To(HaveField("Code", 0))
		written := here.files("on")
		Expect(written).To(HaveKeyWithValue(".gitignore", "mine"))

		Expect(run("troth", "init", "on", "--pipeline", "go")).To(And(HaveField("Code", 1), HaveField("Err", ContainSubstring("exists, and nothing was written"))))
		Expect(here.files("on")).To(Equal(written))
	})

	DescribeTable("refuses", func(want string, args ...string) {
		GinkgoT().Chdir(GinkgoT().TempDir())
		Expect(run(append([]string{"troth", "init"}, args...)...)).To(And(HaveField("Code", 1), HaveField("Err", ContainSubstring(want))))
		Expect(os.ReadDir(".")).To(BeEmpty())
	},
		Entry("a path for a name", "cannot name a Promise", "../thing"),
		Entry("a group with no dot", "cannot be an API group", "thing", "--group", "acme"),
		Entry("the platform's group", "is the platform's own", "thing", "--group", "platform.kratix.io"),
		Entry("another language", "use one of compose, go, python, shell", "thing", "--pipeline", "rust"),
		Entry("two sources", "none of the others can be", "thing", "--pipeline", "go", "--from-crd", "crd.yaml"),
		Entry("a version of no chart", "--chart-version goes with --from-helm", "thing", "--chart-version", "1"),
		Entry("a file that is missing", "crd.yaml: cannot be read", "thing", "--from-crd", "crd.yaml"),
	)
})
