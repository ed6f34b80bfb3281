//go:build e2e

// Package e2e_test installs Troth in the cluster that KUBECONFIG names, and uses it with real Jobs and pods.
package e2e_test

import (
	"archive/tar"
	"bytes"
	"cmp"
	"io"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/internal/install"
	"github.com/troth-platform/troth/lib/kube"
	"github.com/troth-platform/troth/test/scene"
	"github.com/troth-platform/troth/test/shellimage"
	"github.com/troth-platform/troth/test/storeserver"
)

// postgresStandIn starts and turns ready as the real image does, where nothing can be pulled.
const postgresStandIn = "troth.local/postgres-stand-in:test"

func TestEndToEnd(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(scene.Patience)
	SetDefaultEventuallyPollingInterval(200 * time.Millisecond)
	RunSpecs(t, "end to end")
}

var (
	config  *rest.Config
	cluster client.Client
	// reachable makes a store listen where the cluster's pods can reach this machine.
	reachable storeserver.Option
)

var _ = BeforeSuite(func(ctx SpecContext) {
	log.SetLogger(GinkgoLogr)
	Expect(os.Getenv("KUBECONFIG")).NotTo(BeEmpty(), "set KUBECONFIG to a throw-away cluster; this suite installs Troth there")
	var err error
	config, err = kube.LoadConfig("")
	Expect(err).NotTo(HaveOccurred())
	cluster, err = client.New(config, client.Options{Scheme: kube.NewScheme()})
	Expect(err).NotTo(HaveOccurred())
	reachable = storeserver.Listen(ownAddress())

	dir := GinkgoT().TempDir()
	shellimage.WriteArchive(filepath.Join(dir, "shell.tar"))
	Expect(tarball.WriteToFile(filepath.Join(dir, "postgres.tar"), name.MustParseReference(postgresStandIn), standIn())).To(Succeed())
	load := strings.Fields(cmp.Or(os.Getenv("TROTH_E2E_LOAD"), "ctr -n k8s.io images import"))
	for _, archive := range []string{
		"../../dist/troth-image.tar", "../../dist/postgresql-pipeline-image.tar", "../../dist/team-namespace-pipeline-image.tar",
		"../../dist/blue-green-hook-image.tar", "../../dist/page-image.tar", filepath.Join(dir, "shell.tar"), filepath.Join(dir, "postgres.tar"),
	} {
		output, err := exec.CommandContext(ctx, load[0], append(load[1:], archive)...).CombinedOutput()
		Expect(err).NotTo(HaveOccurred(), "set TROTH_E2E_LOAD to a command that gives the cluster's nodes an image archive\n%s", output)
	}
	// A manager from an earlier build would go on running under the same tag.
	killManager(ctx)
	Expect(install.Apply(ctx, config, install.Options{Progress: GinkgoWriter})).To(Succeed())
}, NodeTimeout(10*time.Minute))

func killManager(ctx SpecContext) {
	GinkgoHelper()
	Expect(cluster.DeleteAllOf(ctx, &corev1.Pod{}, client.InNamespace(api.SystemNamespace),
		client.MatchingLabels{"control-plane": "controller-manager"}, client.GracePeriodSeconds(0))).To(Succeed())
}

// ownAddress is by default the one from which this machine reaches the API server.
func ownAddress() string {
	GinkgoHelper()
	if address := os.Getenv("TROTH_E2E_ADDRESS"); address != "" {
		return address
	}
	server, err := url.Parse(config.Host)
	Expect(err).NotTo(HaveOccurred())
	connection, err := net.Dial("tcp", net.JoinHostPort(server.Hostname(), cmp.Or(server.Port(), "443")))
	Expect(err).NotTo(HaveOccurred())
	defer connection.Close()
	own := connection.LocalAddr().(*net.TCPAddr).IP
	Expect(own.IsLoopback()).To(BeFalse(), "set TROTH_E2E_ADDRESS to an IP address of this machine that pods can reach")
	return own.String()
}

func standIn() v1.Image {
	GinkgoHelper()
	const probe = "#!/bin/sh\ntest -s \"$POSTGRES_PASSWORD_FILE\"\n"
	var files bytes.Buffer
	entries := tar.NewWriter(&files)
	Expect(entries.WriteHeader(&tar.Header{Name: "bin/pg_isready", Mode: 0o755, Size: int64(len(probe))})).To(Succeed())
	Expect(io.WriteString(entries, probe)).Error().NotTo(HaveOccurred())
	Expect(entries.Close()).To(Succeed())
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(files.Bytes())), nil })
	Expect(err).NotTo(HaveOccurred())
	image, err := mutate.AppendLayers(shellimage.Image(), layer)
	Expect(err).NotTo(HaveOccurred())
	image, err = mutate.Config(image, v1.Config{Env: []string{"PATH=/bin"}, Cmd: []string{"sh", "-c", "trap exit TERM; sleep 3600 & wait"}})
	Expect(err).NotTo(HaveOccurred())
	return image
}
