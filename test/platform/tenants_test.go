//go:build long

package platform_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/test/rig"
	"github.com/troth-platform/troth/test/scene"
)

var _ = It("writes for a namespace only while the Destination allows it, and removes nothing when it stops", func() {
	s, git := cluster.NewPlatform()
	dev := s.NewDestination("dev")
	dev.Spec.AllowedNamespaces = []string{"other"}
	s.Create(dev)
	allow := func(namespace string) { s.Patch(dev, `{"spec": {"allowedNamespaces": ["`+namespace+`"]}}`) }
	s.Promise(scene.Pipeline("render", configMapScript))
	request := s.Request("one", `{size: small, environment: dev}`)
	s.AwaitCause(request, string(api.DeliveryNoDestination), "allows namespace "+s.ID)
	Expect(git.Files()).To(BeEmpty())

	allow(s.ID)
	s.AwaitReady(request)

	allow("other")
	s.AwaitCause(request, string(api.DeliveryWriteFailed), "does not allow namespace "+s.ID)
	s.Patch(request, `{"spec": {"size": "large"}}`)
	Eventually(s.Runs(request)).Should(BeEquivalentTo(2))
	s.AwaitCause(request, string(api.DeliveryWriteFailed), "does not allow namespace "+s.ID)
	Expect(rig.Texts(git.Files)()).To(ConsistOf(ContainSubstring("small")))

	allow(s.ID)
	s.AwaitReady(request)
	Expect(rig.Texts(git.Files)()).To(ConsistOf(ContainSubstring("large")))
})
