package importer_test

import (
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
	f.Fuzz(func(t *testing.T, content string) {
		g := NewWithT(t)
		result := run(content)
		g.Expect(run(content)).To(Equal(result))
		if len(result.Problems) > 0 {
			g.Expect(result.Promises).To(BeEmpty())
			return
		}
		g.Expect(manifest.Parse(map[string][]byte{"promises.yaml": result.Promises})).To(HaveEach(HaveField("GetKind()", "Promise")))
	})
}
