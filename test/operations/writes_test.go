//go:build long

package operations_test

import (
	"fmt"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
)

var _ = It("delivers a burst of compositions with eleven writes each, little contention, and no event", func() {
	const requests, needed = 30, 11
	config, writes := tap(cluster.ManagerConfig())
	DeferCleanup(startUntilStopped(config, cluster.ManagerOptions()))
	s, _ := cluster.NewScene()
	s.Destination("dev")
	composition := &api.Pipeline{APIVersion: api.GroupVersion.String(), Kind: api.PipelineKind, Metadata: metav1.ObjectMeta{Name: "render"}}
	Expect(yaml.UnmarshalStrict([]byte(`compose: {resources: [{id: a, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${request.metadata.name}"}}}]}`), &composition.Spec)).To(Succeed())
	s.Promise(composition)
	var all []client.Object
	for i := range requests {
		all = append(all, s.Request(fmt.Sprint("r", i), "{}"))
	}
	s.AwaitReady(all...)
	made := func() []string {
		return slices.DeleteFunc(slices.Clone(writes()), func(write string) bool { return !strings.Contains(write, "/namespaces/"+s.ID+"/") })
	}
	Consistently(made).ShouldNot(ContainElement(ContainSubstring("/events")))
	Expect(len(made())).To(BeNumerically("~", requests*needed, requests), strings.Join(made(), "\n"))
})
