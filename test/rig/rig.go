// Package rig gives a Ginkgo suite a whole platform: a real API server with
// Troth installed, and managers that run pipelines in real containers.
package rig

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/internal/install"
	"github.com/troth-platform/troth/internal/manager"
	"github.com/troth-platform/troth/lib/settings"
	"github.com/troth-platform/troth/pipelines/container/local"
	"github.com/troth-platform/troth/pipelines/container/local/images"
	"github.com/troth-platform/troth/test/scene"
	"github.com/troth-platform/troth/test/shellimage"
	"github.com/troth-platform/troth/test/storeserver"
	"github.com/troth-platform/troth/test/testenv"
)

// RunSuite runs a package's specs with timeouts that suit a platform.
func RunSuite(t *testing.T, name string) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(scene.Patience)
	SetDefaultEventuallyPollingInterval(50 * time.Millisecond)
	SetDefaultConsistentlyDuration(time.Second)
	SetDefaultConsistentlyPollingInterval(50 * time.Millisecond)
	RunSpecs(t, name)
}

// Rig is a cluster on which managers can be started.
type Rig struct {
	*testenv.Cluster
	localDir string
}

// Start starts a cluster with Troth installed and no manager. Call it in BeforeSuite.
func Start(ctx context.Context, flags ...testenv.Flag) *Rig {
	GinkgoHelper()
	return StartBare(ctx, flags...).install(ctx)
}

// Another is Start for a further cluster, which stops with the calling Ginkgo node.
func (r *Rig) Another(ctx context.Context) *Rig {
	GinkgoHelper()
	return bare(ctx, r.Cluster.Another()).install(ctx)
}

func (r *Rig) install(ctx context.Context) *Rig {
	GinkgoHelper()
	Eventually(install.Apply).WithArguments(ctx, r.Config, install.Options{WithoutDeployment: true}).Should(Succeed())
	return r
}

// StartBare starts a cluster with nothing installed.
func StartBare(ctx context.Context, flags ...testenv.Flag) *Rig {
	GinkgoHelper()
	// A suite must never fall back on a container engine that happens to be installed.
	GinkgoT().Setenv("TROTH_RUNTIME", "bubblewrap")
	Expect(local.Prepare(ctx, GinkgoWriter)).To(Succeed())
	store, err := images.Default()
	Expect(err).NotTo(HaveOccurred())
	shellimage.Load(store)
	return bare(ctx, testenv.StartCluster(flags...))
}

func bare(ctx context.Context, cluster *testenv.Cluster) *Rig {
	GinkgoHelper()
	r := &Rig{Cluster: cluster, localDir: GinkgoT().TempDir()}
	// The cluster comes with the bare CRDs, which an installation would take for those of Kratix.
	Expect(r.Client.DeleteAllOf(ctx, &apiextensionsv1.CustomResourceDefinition{})).To(Succeed())
	Eventually(func() ([]apiextensionsv1.CustomResourceDefinition, error) {
		var left apiextensionsv1.CustomResourceDefinitionList
		err := r.Client.List(ctx, &left)
		return left.Items, err
	}).Should(BeEmpty())
	Expect(install.AllowLocal(ctx, r.Client)).To(Succeed())
	return r
}

// ManagerConfig has only the rights that the installed role gives.
func (r *Rig) ManagerConfig() *rest.Config {
	return scene.As(r.Client, r.Config, api.SystemNamespace, api.ManagerName)
}

// ManagerOptions are those of a manager with the local executor, which serves nothing.
func (r *Rig) ManagerOptions() manager.Options {
	return manager.Options{Executor: manager.LocalExecutor, LocalDir: r.localDir, HealthAddress: "0", MetricsAddress: "0", StorePollInterval: time.Second}
}

// StartManager runs a manager until the calling Ginkgo node ends, or stop is called.
func (r *Rig) StartManager() (stop func()) {
	return StartManagerWith(r.ManagerConfig(), r.ManagerOptions())
}

// StartManagerWith is StartManager for another connection or other options.
func StartManagerWith(config *rest.Config, options manager.Options) (stop func()) {
	return scene.Background(func(ctx context.Context) error { return manager.Run(ctx, config, options) })
}

// Configure gives the managers that start from now on these settings, until the calling Ginkgo node ends.
func (r *Rig) Configure(yaml string) {
	GinkgoHelper()
	stored := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: api.SystemNamespace, Name: settings.ConfigMapName},
		Data:       map[string]string{settings.ConfigMapKey: yaml},
	}
	Expect(r.Client.Create(context.Background(), stored)).To(Succeed())
	DeferCleanup(func() error { return r.Client.Delete(context.Background(), stored) })
}

// NewScene starts a scene that writes to a Git server of its own.
func (r *Rig) NewScene() (*scene.Scene, *storeserver.Git) {
	GinkgoHelper()
	git := storeserver.StartGit()
	s := scene.New(r.Client)
	s.UseGit(git)
	return s, git
}

// NewPlatform starts a manager and a scene.
func (r *Rig) NewPlatform() (*scene.Scene, *storeserver.Git) {
	GinkgoHelper()
	r.StartManager()
	return r.NewScene()
}

// Texts gives a store's files as strings, which fail more readably.
func Texts(files func() map[string][]byte) func() map[string]string {
	return func() map[string]string {
		all := map[string]string{}
		for name, content := range files() {
			all[name] = string(content)
		}
		return all
	}
}
