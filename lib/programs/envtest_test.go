package programs_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha512"
	"fmt"
	"net/http"
	"os"
	"runtime"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/troth-platform/troth/lib/programs"
)

// controlPlane is an archive whose programs each hold their name and the release.
func controlPlane(release string) []byte {
	GinkgoHelper()
	var archive bytes.Buffer
	compressed := gzip.NewWriter(&archive)
	entries := tar.NewWriter(compressed)
	Expect(entries.WriteHeader(&tar.Header{Name: "controller-tools/envtest/", Typeflag: tar.TypeDir})).To(Succeed())
	for _, name := range []string{"etcd", "kube-apiserver", "kubectl"} {
		content := name + " " + release
		Expect(entries.WriteHeader(&tar.Header{Name: "controller-tools/envtest/" + name, Mode: 0o755, Size: int64(len(content))})).To(Succeed())
		Expect(entries.Write([]byte(content))).To(Equal(len(content)))
	}
	Expect(entries.Close()).To(Succeed())
	Expect(compressed.Close()).To(Succeed())
	return archive.Bytes()
}

var _ = Describe("installing from setup-envtest's releases", func() {
	var downloads atomic.Int32
	var truncate atomic.Bool

	publish := func(names ...string) {
		downloads.Store(0)
		truncate.Store(false)
		index := []byte("releases:\n")
		for _, release := range names {
			archive, file := controlPlane(release), fmt.Sprintf("envtest-%s-%s-%s.tar.gz", release, runtime.GOOS, runtime.GOARCH)
			index = fmt.Appendf(index, "  %s:\n    %s:\n      hash: %x\n      selfLink: %s/%s\n", release, file, sha512.Sum512(archive), releasesURL, file)
			releases.HandleFunc("/"+file, func(w http.ResponseWriter, _ *http.Request) {
				downloads.Add(1)
				body := archive
				if truncate.Load() {
					body = body[:len(body)-1]
				}
				_, _ = w.Write(body)
			})
		}
		releases.HandleFunc("/index.yaml", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(index) })
	}

	It("takes all three programs from one download of the series' last stable release", func(ctx SpecContext) {
		publish("v1.33.0", "v1.34.2", "v1.34.10", "v1.34.11-rc.0", "v1.35.0")
		for _, program := range []programs.Program{programs.Etcd, programs.KubeAPIServer, programs.Kubectl} {
			path, err := programs.Find(ctx, program, nil)
			Expect(err).NotTo(HaveOccurred())
			Expect(os.ReadFile(path)).To(BeEquivalentTo(program.Name() + " v1.34.10"))
		}
		Expect(downloads.Load()).To(BeEquivalentTo(1))
	})

	It("comes second to conda-forge", func(ctx SpecContext) {
		publish("v1.34.1")
		installer("conda", "etcd", "")
		Expect(programs.Find(ctx, programs.Etcd, nil)).To(BeARegularFile())
		Expect(downloads.Load()).To(BeZero())

		installer("conda", "kubectl", "exit 1")
		Expect(programs.Find(ctx, programs.Kubectl, nil)).To(BeARegularFile())
		Expect(downloads.Load()).To(BeEquivalentTo(1))
	})

	It("refuses a damaged archive, and tries again next time", func(ctx SpecContext) {
		publish("v1.34.1")
		truncate.Store(true)
		Expect(programs.Find(ctx, programs.Etcd, nil)).Error().To(MatchError(ContainSubstring("checksum")))
		truncate.Store(false)
		Expect(programs.Find(ctx, programs.Etcd, nil)).To(BeARegularFile())
	})

	It("says when the index lacks the series", func(ctx SpecContext) {
		publish("v1.33.0")
		Expect(programs.Find(ctx, programs.Etcd, nil)).Error().To(MatchError(ContainSubstring("has no Kubernetes 1.34")))
	})

	It("says what to install when there is no index", func(ctx SpecContext) {
		Expect(programs.Find(ctx, programs.Etcd, nil)).Error().To(MatchError(
			And(ContainSubstring("404 Not Found"), ContainSubstring("Put etcd 3.4 or later on PATH"))))
	})
})
