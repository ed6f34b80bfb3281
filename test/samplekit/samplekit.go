// Package samplekit builds what the samples need to run on this machine: their pipelines' images, and their hook.
package samplekit

import (
	"context"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/troth-platform/troth/pipelines/container/local/images"
)

// Dir is the folder of the samples.
func Dir() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..", "samples")
}

// Names lists the samples.
func Names() (names []string) {
	promises, _ := filepath.Glob(filepath.Join(Dir(), "*", "promise.yaml")) // The pattern is valid.
	for _, promise := range promises {
		names = append(names, filepath.Base(filepath.Dir(promise)))
	}
	return names
}

func build(ctx context.Context, pkg string) string {
	GinkgoHelper()
	binary := filepath.Join(GinkgoT().TempDir(), filepath.Base(pkg))
	command := exec.CommandContext(ctx, "go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", binary, "./"+pkg)
	command.Dir, command.Env, command.Stderr = filepath.Dir(Dir()), append(os.Environ(), "CGO_ENABLED=0"), GinkgoWriter
	Expect(command.Run()).To(Succeed())
	return binary
}

// LoadImages builds the image of each sample that has a pipeline of its own.
func LoadImages(ctx context.Context, store *images.Store) {
	GinkgoHelper()
	packer := build(ctx, "hack/image")
	for _, sample := range Names() {
		if _, err := os.Stat(filepath.Join(Dir(), sample, "pipeline")); err != nil {
			continue
		}
		binary, tag := build(ctx, "samples/"+sample+"/pipeline"), "troth.local/"+sample+"-pipeline:dev"
		Expect(exec.CommandContext(ctx, packer, "--tag", tag, "--out", binary+".tar", binary).CombinedOutput()).To(BeEmpty())
		Expect(store.Load(ctx, binary+".tar")).To(ConsistOf(tag))
	}
}

// StartHook serves the blue-green sample's hook until the calling Ginkgo node ends, and gives its address.
func StartHook(ctx context.Context) string {
	GinkgoHelper()
	binary := build(ctx, "samples/blue-green/hook")
	free, err := net.Listen("tcp", "127.0.0.1:0")
	Expect(err).NotTo(HaveOccurred())
	address := free.Addr().String()
	Expect(free.Close()).To(Succeed())
	hook := exec.Command(binary, "--listen", address)
	hook.Stderr = GinkgoWriter
	Expect(hook.Start()).To(Succeed())
	DeferCleanup(func() {
		_ = hook.Process.Kill()
		_ = hook.Wait()
	})
	Eventually(func() error {
		connection, err := net.Dial("tcp", address)
		if err != nil {
			return err
		}
		return connection.Close()
	}, time.Minute).Should(Succeed())
	return "http://" + address
}
