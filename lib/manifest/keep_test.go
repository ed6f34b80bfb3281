package manifest_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/troth-platform/troth/lib/manifest"
)

var _ = Describe("marking what to keep", func() {
	const volume = `{"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data", "annotations": {"argocd.argoproj.io/sync-options": "Replace=true"}}}`
	const config = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {replicas: \"3\"}}"
	keep := manifest.Keep{"PersistentVolumeClaim"}

	DescribeTable("marks only those objects, and can be undone", func(name, content string) {
		files := map[string][]byte{name: []byte(content), "other.yaml": []byte("# untouched\n" + config), "notes.txt": []byte(volume)}
		marked, err := manifest.MarkKept(files, keep)
		Expect(err).NotTo(HaveOccurred())
		Expect(marked).To(And(HaveKeyWithValue("other.yaml", files["other.yaml"]), HaveKeyWithValue("notes.txt", files["notes.txt"])))
		before, err := manifest.Parse(files)
		Expect(err).NotTo(HaveOccurred())
		after, err := manifest.Parse(marked)
		Expect(err).NotTo(HaveOccurred())
		Expect(after).To(HaveLen(len(before)))
		for i, object := range after {
			if object.GetName() == "data" {
				Expect(object.GetAnnotations()).To(And(HaveKeyWithValue("kustomize.toolkit.fluxcd.io/prune", "disabled"),
					HaveKeyWithValue("argocd.argoproj.io/sync-options", "Replace=true,Prune=false,Delete=false")))
			}
			manifest.UnmarkKept(object.Unstructured)
			Expect(object.Object).To(Equal(before[i].Object))
		}
	},
		Entry("among others", "a.yaml", "\ufeff---\r\n"+config+"\r\n---\r\n---\r\n"+volume),
		Entry("in JSON", "a.json", volume),
		Entry("in a list", "a.yaml", `{"apiVersion": "v1", "kind": "List", "items": [`+volume+`]}`),
	)

	DescribeTable("covers", func(entry, kind string, covered bool) {
		Expect(manifest.Keep(strings.Fields(entry)).Covers(schema.ParseGroupKind(kind))).To(Equal(covered))
	},
		Entry(nil, "", "Namespace", false),
		Entry(nil, "Secret", "Namespace", true),
		Entry(nil, "Secret", "ConfigMap", false),
		Entry(nil, "all", "ConfigMap", true),
		Entry(nil, "Cluster", "Cluster.example.com", true),
		Entry(nil, "Cluster.example.org", "Cluster.example.com", false),
	)
})
