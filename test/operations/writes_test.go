//go:build long

package operations_test

import (
	"fmt"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/troth-platform/troth/test/scene"
)

var _ = It("delivers a burst of compositions with eleven writes each, little contention, and no event", func() {
	const requests, needed = 30, 11
	config, writes := tap(cluster.ManagerConfig())
	DeferCleanup(startUntilStopped(config, cluster.ManagerOptions()))
	s, _ := cluster.NewScene()
	s.Destination("dev")
	s.Promise(scene.PipelineOf("render", `compose: {resources: [{id: a, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${request.metadata.name}"}}}]}`))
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
