//go:build long

// Package steps_test follows compositions and hooks to a worker and back, with the whole manager,
// a Git server and an agent. One API server is both the platform and the worker.
package steps_test

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/test/rig"
	"github.com/troth-platform/troth/test/scene"
	"github.com/troth-platform/troth/test/storeserver"
)

func TestSteps(t *testing.T) { rig.RunSuite(t, "steps") }

var cluster *rig.Rig

var _ = BeforeSuite(func(ctx SpecContext) {
	cluster = rig.Start(ctx)
	cluster.Configure("featureFlags: {dryRun: true}")
	cluster.StartManager()
})

// stage is a scene with one worker, dev.
type stage struct {
	*scene.Scene
	git         *storeserver.Git
	destination *api.Destination
	stopAgent   func()
}

func newStage() *stage {
	GinkgoHelper()
	s := &stage{}
	s.Scene, s.git = cluster.NewScene()
	s.destination = s.NewDestination("dev")
	s.destination.Spec.Agent = &api.AgentSpec{}
	s.Create(s.destination)
	s.startAgent()
	return s
}

func (s *stage) startAgent() { s.stopAgent = s.Agent(s.destination, cluster.Config, cluster.Config) }

func (s *stage) named(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: s.ID, Name: name}
}

// current gives a function for Eventually. An object that does not exist has only its name.
func current[T client.Object](blank T) func() T {
	return func() T {
		GinkgoHelper()
		object := blank.DeepCopyObject().(T)
		Expect(client.IgnoreNotFound(cluster.Client.Get(context.Background(), client.ObjectKeyFromObject(object), object))).To(Succeed())
		return object
	}
}

func (s *stage) configMap(name string) func() *corev1.ConfigMap {
	return current(&corev1.ConfigMap{ObjectMeta: s.named(name)})
}

func (s *stage) secret(name string) func() *corev1.Secret {
	return current(&corev1.Secret{ObjectMeta: s.named(name)})
}

// status gives a function for Eventually, which reads a request's whole status.
func status(request *unstructured.Unstructured) func() any {
	return func() any { return current(request)().Object["status"] }
}

func hasData(key string, value any) OmegaMatcher {
	return HaveField("Data", HaveKeyWithValue(key, value))
}

func isAbsent() OmegaMatcher { return HaveField("UID", BeEmpty()) }

// awaitRest waits for two seconds in which nothing is written to the store, a request, its Works or its placements.
func (s *stage) awaitRest(request *unstructured.Unstructured) {
	GinkgoHelper()
	Eventually(func(g Gomega) { g.Consistently(s.writes(request), 2*time.Second).Should(Equal(s.writes(request)())) }).Should(Succeed())
}

func (s *stage) writes(request *unstructured.Unstructured) func() []string {
	return func() []string {
		GinkgoHelper()
		versions := []string{s.git.Tip(), current(request)().GetResourceVersion()}
		var works api.WorkList
		var placements api.WorkPlacementList
		Expect(cluster.Client.List(context.Background(), &works, client.InNamespace(s.ID))).To(Succeed())
		Expect(cluster.Client.List(context.Background(), &placements, client.InNamespace(s.ID))).To(Succeed())
		for _, work := range works.Items {
			versions = append(versions, work.ResourceVersion)
		}
		for _, placement := range placements.Items {
			versions = append(versions, placement.ResourceVersion)
		}
		return versions
	}
}
