package workload_test

import (
	"bytes"
	"maps"
	"testing"

	. "github.com/onsi/gomega"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/seal"
	"github.com/troth-platform/troth/lib/store"
	"github.com/troth-platform/troth/lib/workload"
)

// FuzzPack checks that a Work gives back any file that it was given.
func FuzzPack(f *testing.F) {
	f.Add("a/b.yaml", []byte("kind: A"))
	f.Add("é", []byte{})
	f.Fuzz(func(t *testing.T, name string, content []byte) {
		if store.ValidatePath(name) != nil || seal.IsSealed(content) {
			return
		}
		g := NewWithT(t)
		files, packer, group := map[string][]byte{"other": {0}, name: content}, &workload.Packer{}, &api.WorkloadGroup{}
		g.Expect(packer.Pack(group, files)).To(Succeed())
		g.Expect(workload.Unpack(t.Context(), chunksOf{packer: packer}, "n", group)).To(Satisfy(func(read map[string][]byte) bool {
			return maps.EqualFunc(read, files, bytes.Equal)
		}))
	})
}

// FuzzSealed checks that a sealed file opens only as it was written, and in its place.
func FuzzSealed(f *testing.F) {
	keys := seal.Keys{{Name: "key"}}
	sealed := keys[0].Seal("work", "place", []byte("content"))
	f.Add(sealed, "place")
	f.Fuzz(func(t *testing.T, content []byte, place string) {
		g := NewWithT(t)
		if opened, err := keys.Open(place, content); bytes.Equal(content, sealed) && place == "place" {
			g.Expect(opened, err).To(BeEquivalentTo("content"))
		} else {
			g.Expect(err).To(HaveOccurred())
		}
	})
}
