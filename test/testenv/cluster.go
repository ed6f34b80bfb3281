// Package testenv gives Ginkgo suites a real Kubernetes API server that serves Troth's kinds.
package testenv

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/yaml"

	"github.com/troth-platform/troth/config"
	"github.com/troth-platform/troth/lib/kube"
	"github.com/troth-platform/troth/lib/programs"
)

// patience suits a small machine that is running other suites too.
const patience = 3 * time.Minute

// Cluster is an API server with RBAC and service account tokens, and with no controllers or nodes.
type Cluster struct {
	// Config is an administrator's, and is not throttled.
	Config *rest.Config
	// Client reads from the server, not from a cache, and has the scheme of kube.NewScheme.
	Client client.Client
	// Kubeconfig is the path of a file that holds Config.
	Kubeconfig string
}

// Flag is one of the API server's, without its dashes.
type Flag struct{ Name, Value string }

// StartCluster starts a cluster that stops with the calling Ginkgo node: call it
// in BeforeSuite to share one. It sends controller-runtime's log to GinkgoWriter,
// unless the suite has set a logger already. It waits for any other cluster to stop.
func StartCluster(flags ...Flag) *Cluster {
	GinkgoHelper()
	AwaitTurn()
	log.SetLogger(GinkgoLogr)
	return start(flags...)
}

// Another starts a further cluster in this one's turn, which stops with the calling Ginkgo node.
func (*Cluster) Another() *Cluster {
	GinkgoHelper()
	return start()
}

func start(flags ...Flag) *Cluster {
	GinkgoHelper()
	scheme := kube.NewScheme()
	env := &envtest.Environment{
		Scheme:                   scheme,
		CRDInstallOptions:        envtest.CRDInstallOptions{CRDs: readCRDs(), MaxTime: patience},
		ControlPlaneStartTimeout: patience,
		ControlPlaneStopTimeout:  patience,
		// USE_EXISTING_CLUSTER in the environment must not turn a suite on someone's cluster.
		UseExistingCluster: new(false),
	}
	env.ControlPlane.Etcd = &envtest.Etcd{Path: find(programs.Etcd)}
	server := env.ControlPlane.GetAPIServer()
	server.Path = find(programs.KubeAPIServer)
	server.Configure().
		Set("service-cluster-ip-range", "10.96.0.0/16").
		// Without these the server needs a default route, and waits for open watches when it stops.
		Set("advertise-address", "127.0.0.1").
		Set("endpoint-reconciler-type", "none").
		Set("shutdown-watch-termination-grace-period", "1s")
	for _, flag := range flags {
		server.Configure().Set(flag.Name, flag.Value)
	}

	restConfig, err := env.Start()
	// The servers are running if only the CRDs failed.
	if env.Config != nil {
		DeferCleanup(env.Stop)
	}
	Expect(err).NotTo(HaveOccurred())
	restConfig.QPS = -1

	cluster := &Cluster{Config: restConfig, Kubeconfig: filepath.Join(GinkgoT().TempDir(), "kubeconfig")}
	Expect(os.WriteFile(cluster.Kubeconfig, env.KubeConfig, 0o600)).To(Succeed())
	cluster.Client, err = client.New(restConfig, client.Options{Scheme: scheme})
	Expect(err).NotTo(HaveOccurred())
	return cluster
}

// AwaitTurn keeps suites that run side by side from starving each other's API servers.
func AwaitTurn() {
	GinkgoHelper()
	turn := flock.New(filepath.Join(os.TempDir(), fmt.Sprintf("troth-test-cluster-%d.lock", os.Getuid())))
	Expect(turn.Lock()).To(Succeed())
	DeferCleanup(turn.Unlock)
}

func find(program programs.Program) string {
	GinkgoHelper()
	path, err := programs.Find(context.Background(), program, os.Stderr)
	Expect(err).NotTo(HaveOccurred())
	return path
}

func readCRDs() []*apiextensionsv1.CustomResourceDefinition {
	GinkgoHelper()
	// controller-gen names its files GROUP_PLURAL.yaml.
	files, err := fs.Glob(config.Manifests, "crd/*_*.yaml")
	Expect(err).NotTo(HaveOccurred())
	crds := make([]*apiextensionsv1.CustomResourceDefinition, len(files))
	for i, file := range files {
		data, err := config.Manifests.ReadFile(file)
		Expect(err).NotTo(HaveOccurred())
		Expect(yaml.Unmarshal(data, &crds[i])).To(Succeed(), file)
	}
	return crds
}
