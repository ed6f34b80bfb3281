package layout_test

import (
	"bytes"
	"testing"

	. "github.com/onsi/gomega"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/layout"
)

// FuzzParseIndex checks that no edit makes an index list other files or questions, or turns it into a tombstone.
func FuzzParseIndex(f *testing.F) {
	files := map[string][]byte{"a.yaml": {1}, "b/c.yaml": {2}}
	written := map[string]layout.Index{}
	for _, index := range []layout.Index{
		layout.NewIndex("abc", "ns/name", layout.OrderResource, files),
		layout.NewIndex("abc", "ns/name", layout.OrderResource, nil),
		layout.NewIndex("abc", "ns/name", layout.OrderResource, files).OfCopies("all.yaml"),
		layout.NewIndex("abc", "ns/name", layout.OrderResource, files).Asking(layout.Questions{Observations: []api.Observation{{ID: "a", APIVersion: "v1", Kind: "Pod"}}}),
		layout.NewTombstone("abc", "ns/name", layout.OrderResource, "uid"),
	} {
		written[index.Digest] = index
		f.Add(index.Encode())
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		g := NewWithT(t)
		index, err := layout.ParseIndex(content)
		if err != nil {
			return
		}
		g.Expect(written).To(HaveKey(index.Digest))
		original := written[index.Digest]
		g.Expect(index).To(And(
			HaveField("Removed", original.Removed), HaveField("UID", original.UID), HaveField("Aggregated", original.Aggregated),
			HaveField("Files", HaveExactElements(original.Files)), HaveField("Fingerprint()", original.Fingerprint()),
		))
		again, err := layout.ParseIndex(bytes.ReplaceAll(index.Encode(), []byte("\n"), []byte("\r\n")))
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(again.Encode()).To(Equal(index.Encode()))
	})
}
