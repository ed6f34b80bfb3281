package main

import (
	"archive/tar"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestImage(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Image builder")
}

// program writes the headers of a Linux program with one segment.
func program(name string, machine elf.Machine, segment elf.ProgType) string {
	content, err := binary.Append(nil, binary.LittleEndian, struct {
		elf.Header64
		elf.Prog64
	}{
		elf.Header64{Ident: [16]byte{0x7f, 'E', 'L', 'F', 2, 1, 1}, Machine: uint16(machine), Version: 1, Phoff: 64, Phentsize: 56, Phnum: 1},
		elf.Prog64{Type: uint32(segment)}, //nolint:gosec // Segment types are small.
	})
	Expect(err).NotTo(HaveOccurred())
	path := filepath.Join(GinkgoT().TempDir(), name)
	Expect(os.WriteFile(path, content, 0o600)).To(Succeed())
	return path
}

var _ = It("packs the same binaries into the same valid image", func() {
	binaries := []string{program("main", elf.EM_AARCH64, elf.PT_LOAD), program("other", elf.EM_AARCH64, elf.PT_LOAD)}
	out := filepath.Join(GinkgoT().TempDir(), "dist/image.tar")
	Expect(run("troth.local/app:1", out, "", binaries)).To(Succeed())
	first, err := os.ReadFile(out)
	Expect(err).NotTo(HaveOccurred())
	Expect(os.Chtimes(binaries[0], time.Time{}, time.Unix(1e9, 0))).To(Succeed())
	Expect(run("troth.local/app:1", out, "arm64", binaries)).To(Succeed())
	Expect(os.ReadFile(out)).To(Equal(first))

	image, err := tarball.ImageFromPath(out, nil)
	Expect(err).NotTo(HaveOccurred())
	Expect(validate.Image(image)).To(Succeed())
	Expect(image.ConfigFile()).To(And(HaveField("Architecture", "arm64"), HaveField("Config.User", "65532:65532"),
		HaveField("Config.Entrypoint", []string{"/usr/local/bin/main"})))
	var listing []string
	files := tar.NewReader(mutate.Extract(image))
	for header, err := files.Next(); err == nil; header, err = files.Next() {
		listing = append(listing, fmt.Sprintf("%o %s", header.Mode, header.Name))
	}
	Expect(listing).To(ContainElements("1777 tmp", "644 etc/passwd", "755 usr/local/bin/main", "755 usr/local/bin/other"))
})

var _ = It("refuses binaries that could not run", func() {
	static := program("app", elf.EM_X86_64, elf.PT_LOAD)
	Expect(build("arm64", []string{static})).Error().To(MatchError(ContainSubstring("GOARCH=arm64")))
	Expect(build("", []string{static, static})).Error().To(MatchError(ContainSubstring("two binaries are named app")))
	Expect(build("", []string{program("app", elf.EM_X86_64, elf.PT_INTERP)})).Error().To(MatchError(ContainSubstring("CGO_ENABLED=0")))
	Expect(build("", []string{"main.go"})).Error().To(MatchError(ContainSubstring("GOOS=linux")))
})
