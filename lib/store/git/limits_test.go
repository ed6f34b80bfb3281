//go:build long

package git

import (
	"bytes"
	"context"
	"encoding/binary"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("a branch at the limits", func() {
	blob := whole(plumbing.BlobObject, []byte("x"))
	// nested lists each level's folder under every name.
	nested := func(levels int, names ...string) recording {
		trees := []packed{treeOf("100644", blob, names...)}
		for range levels - 1 {
			trees = append(trees, treeOf("40000", trees[len(trees)-1], names...))
		}
		return serving(trees[len(trees)-1], append(trees, blob)...)
	}
	digits := strings.Split("0123456789", "")

	It("is read if its few trees stand for fewer than a million entries", func(ctx context.Context) {
		Expect(nested(18, "a", "b").store().Snapshot(ctx, strings.Repeat("a/", 16)+"a")).To(HaveField("Files()", HaveLen(2)))
	})

	DescribeTable("is refused before it takes the memory",
		func(ctx context.Context, server func() recording, limit string) {
			Expect(server().store().Snapshot(ctx, "")).Error().To(saying(limit))
		},
		Entry("with a million files", func() recording { return nested(6, digits...) }, "more than 1000000 files"),
		Entry("with 10^40 files", func() recording { return nested(40, digits...) }, "more than 1000000 files"),
		Entry("with long paths", func() recording { return nested(16, strings.Repeat("a", 255), strings.Repeat("b", 255)) }, "256 MiB of paths"),
		Entry("with deep folders", func() recording { return nested(1026, "a") }, "more than 1024 deep"),
		Entry("with a file of 1 TiB", func() recording {
			return serving(treeOf("100644", blob, "a"), packed{kind: plumbing.BlobObject, size: 1 << 40})
		}, "more than 512 MiB"),
		Entry("with a delta that repeats its base to 1 TiB", func() recording {
			return serving(treeOf("100644", blob, "a"), blob, blob.patched(append(binary.AppendUvarint([]byte{1}, 1<<40), 0x90, 1)))
		}, "more than 512 MiB"),
		Entry("with an endless list of references", func() recording {
			line := packet(blob.hash().String() + " refs/tags/" + strings.Repeat("x", 65_000) + "\n")
			return recording(packet(blob.hash().String()+" HEAD\x00ofs-delta\n") + strings.Repeat(line, 1100))
		}, "more than 64 MiB of references"),
	)

	It("counts what each object takes, to the byte", func() {
		pack, room := packOf(blob, whole(plumbing.BlobObject, nil)), int64(1+2*objectOverhead)
		Expect(unpack(bytes.NewReader(pack), room)).To(HaveLen(2))
		Expect(unpack(bytes.NewReader(pack), room-1)).Error().To(MatchError(errTooLarge))
	})
})
