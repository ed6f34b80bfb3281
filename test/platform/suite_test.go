// Package platform_test drives the whole manager as a user would, on a real API
// server and real stores, with pipelines in real containers.
package platform_test

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/client-go/rest"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/internal/install"
	"github.com/troth-platform/troth/internal/manager"
	"github.com/troth-platform/troth/pipelines/container/local"
	"github.com/troth-platform/troth/pipelines/container/local/images"
	"github.com/troth-platform/troth/test/scene"
	"github.com/troth-platform/troth/test/shellimage"
	"github.com/troth-platform/troth/test/storeserver"
	"github.com/troth-platform/troth/test/testenv"
)

func TestPlatform(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(scene.Patience)
	SetDefaultEventuallyPollingInterval(50 * time.Millisecond)
	SetDefaultConsistentlyDuration(time.Second)
	SetDefaultConsistentlyPollingInterval(50 * time.Millisecond)
	RunSpecs(t, "platform")
}

var (
	cluster  *testenv.Cluster
	localDir string
)

var _ = BeforeSuite(func(ctx SpecContext) {
	// The suite must never fall back on a container engine that happens to be installed.
	GinkgoT().Setenv("TROTH_RUNTIME", "bubblewrap")
	cluster = testenv.StartCluster()
	// The cluster comes with the bare CRDs, which an installation would take for those of Kratix.
	Expect(cluster.Client.DeleteAllOf(ctx, &apiextensionsv1.CustomResourceDefinition{})).To(Succeed())
	Eventually(install.Apply).WithArguments(ctx, cluster.Config, install.Options{WithoutDeployment: true}).Should(Succeed())
	Expect(local.Prepare(ctx, GinkgoWriter)).To(Succeed())
	store, err := images.Default()
	Expect(err).NotTo(HaveOccurred())
	shellimage.Load(store)
	localDir = GinkgoT().TempDir()
})

// managerConfig has only the rights that the installed role gives.
func managerConfig() *rest.Config {
	return scene.As(cluster.Client, cluster.Config, api.SystemNamespace, api.ManagerName)
}

func managerOptions() manager.Options {
	return manager.Options{Executor: manager.LocalExecutor, LocalDir: localDir, HealthAddress: "0", MetricsAddress: "0", StorePollInterval: time.Second}
}

func startManager(config *rest.Config, options manager.Options) (stop func()) {
	return scene.Background(func(ctx context.Context) error { return manager.Run(ctx, config, options) })
}

// newPlatform starts a manager, and a scene that writes to Git.
func newPlatform() (*scene.Scene, *storeserver.Git) {
	GinkgoHelper()
	startManager(managerConfig(), managerOptions())
	return newScene()
}

func newScene() (*scene.Scene, *storeserver.Git) {
	GinkgoHelper()
	git := storeserver.StartGit()
	s := scene.New(cluster.Client)
	s.UseGit(git)
	return s, git
}

// texts gives a store's files as strings, which fail more readably.
func texts(files func() map[string][]byte) func() map[string]string {
	return func() map[string]string {
		all := map[string]string{}
		for name, content := range files() {
			all[name] = string(content)
		}
		return all
	}
}
