package bundle_test

import (
	"bytes"
	"os"
	"path/filepath"
	"syscall"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/troth-platform/troth/lib/archive"
	"github.com/troth-platform/troth/pipelines/bundle"
)

var _ = Describe("collecting a run's folders", func() {
	var output, metadata string
	write := func(dir, name, content string) {
		Expect(os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755)).To(Succeed())
		Expect(os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644)).To(Succeed())
	}
	sparse := func(dir, name string, size int64) {
		write(dir, name, "")
		Expect(os.Truncate(filepath.Join(dir, name), size)).To(Succeed())
	}
	BeforeEach(func() { output, metadata = GinkgoT().TempDir(), GinkgoT().TempDir() })

	It("carries every file, and only the special metadata", func() {
		write(output, "größe ü.yaml", "a\r\n\x00")
		write(output, "deep/er/.hidden", "")
		Expect(os.Symlink("../größe ü.yaml", filepath.Join(output, "deep", "link"))).To(Succeed())
		write(metadata, bundle.StatusFile, "a: b")
		write(metadata, "scratch", "note")

		var wire bytes.Buffer
		Expect(bundle.Collect(output, metadata).Write(&wire)).To(Succeed())
		Expect(bundle.Read(bytes.NewReader(wire.Bytes()))).To(Equal(&bundle.Bundle{
			Output:   map[string][]byte{"größe ü.yaml": []byte("a\r\n\x00"), "deep/link": []byte("a\r\n\x00"), "deep/er/.hidden": {}},
			Dirs:     []string{"deep"},
			Metadata: map[string][]byte{bundle.StatusFile: []byte("a: b")},
		}))

		By("never taking part of an upload for the whole")
		for length := range wire.Len() {
			Expect(bundle.Read(bytes.NewReader(wire.Bytes()[:length]))).Error().To(HaveOccurred(), "cut at %d", length)
		}
	})

	DescribeTable("refuses",
		func(prepare func(), cause string) {
			prepare()
			Expect(bundle.Collect(output, metadata)).To(And(HaveField("Refusal", ContainSubstring(cause)), HaveField("Output", BeEmpty())))
		},
		Entry("a link out of the output", func() {
			write(metadata, "private", "x")
			Expect(os.Symlink(filepath.Join("..", filepath.Base(metadata), "private"), filepath.Join(output, "a"))).To(Succeed())
		}, `"/kratix/output/a" was refused: it is a symbolic link`),
		Entry("a link out of the metadata", func() {
			write(output, "private", "a: b")
			Expect(os.Symlink(filepath.Join(output, "private"), filepath.Join(metadata, bundle.StatusFile))).To(Succeed())
		}, `"/kratix/metadata/status.yaml" was refused: it is a symbolic link`),
		Entry("a pipe, which would never end", func() { Expect(syscall.Mkfifo(filepath.Join(output, "a"), 0o644)).To(Succeed()) }, "not a regular file"),
		Entry("too much output, without reading it", func() { sparse(output, "a", archive.MaxBytes+1) }, "more than 64 MiB"),
		Entry("too large a status", func() { sparse(metadata, bundle.StatusFile, bundle.MaxMetadataBytes+1) }, "256 KiB"),
	)
})
