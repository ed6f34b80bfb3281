package importer_test

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/troth-platform/troth/lib/manifest"
)

// FuzzImport checks that any file gives either problems or Promises that can be read, and the same each time.
func FuzzImport(f *testing.F) {
	RegisterTestingT(f)
	for _, name := range []string{"crossplane.yaml", "kro.yaml", "metacontroller.yaml"} {
		f.Add(testdata(name))
	}
	f.Fuzz(expectSound)
}

// FuzzImportedField is FuzzImport for the small languages within a definition: field paths, format strings, kro's markers and its expressions.
func FuzzImportedField(f *testing.F) {
	f.Add("spec.forProvider.tags[a.b/c]", "%s-%05d", `integer | default=3 minimum=1 description="a \"b\""`, "${string(schema.spec.a)}-x")
	f.Fuzz(func(t *testing.T, path, format, marker, text string) {
		expectSound(t, fmt.Sprintf(`
apiVersion: kro.run/v1alpha1
kind: ResourceGraphDefinition
metadata: {name: app}
spec:
  schema: {apiVersion: v1alpha1, kind: App, spec: {a: %q}}
  resources: [{id: map, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {a: %q}}}]`, marker, text))
		RegisterTestingT(t)
		expectSound(t, edited(testdata("crossplane.yaml"), "toFieldPath: spec.forProvider.region",
			fmt.Sprintf("toFieldPath: %q, transforms: [{type: string, string: {type: Format, fmt: %q}}]", path, format)))
	})
}

func expectSound(t *testing.T, content string) {
	g := NewWithT(t)
	result := run(content)
	g.Expect(run(content)).To(Equal(result))
	if len(result.Problems) > 0 {
		g.Expect(result.Promises).To(BeEmpty())
		return
	}
	g.Expect(manifest.Parse(map[string][]byte{"promises.yaml": result.Promises})).To(HaveEach(HaveField("GetKind()", "Promise")))
}
