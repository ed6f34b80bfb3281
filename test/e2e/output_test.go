//go:build e2e

package e2e_test

import (
	"crypto/sha256"
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/test/scene"
	"github.com/troth-platform/troth/test/storeserver"
)

var _ = Describe("large output", func() {
	DescribeTable("of 32 MiB arrives byte for byte", func(use func(*scene.Scene) func() map[string][]byte) {
		s := scene.New(cluster)
		files := use(s)
		s.Destination("dev")
		s.Promise(scene.Pipeline("render", `head -c 33554432 /dev/urandom >large; sha256sum <large >sum`))
		s.AwaitReady(s.Request("one", "{}"))
		stored, folder := files(), s.Folder("dev", "one", "render")
		Expect(len(stored[folder+"large"])).To(Equal(32 << 20)) //nolint:ginkgolinter // HaveLen would print the file.
		Expect(string(stored[folder+"sum"])).To(HavePrefix(fmt.Sprintf("%x", sha256.Sum256(stored[folder+"large"]))))
	},
		Entry("on Git", func(s *scene.Scene) func() map[string][]byte {
			git := storeserver.StartGit(reachable)
			s.UseGit(git)
			return git.Files
		}),
		Entry("on a bucket", func(s *scene.Scene) func() map[string][]byte {
			bucket := storeserver.StartBucket(reachable)
			s.UseBucket(bucket)
			return bucket.Files
		}),
	)

	It("of 1 GiB is refused, with the limit on the request", func() {
		s := scene.New(cluster)
		pipeline := scene.Pipeline("render", `head -c 1073741824 /dev/zero >large`)
		// With the default limits, the kubelet might evict the pod first.
		pipeline.Spec.Containers[0].Resources = &corev1.ResourceRequirements{
			Limits: corev1.ResourceList{corev1.ResourceEphemeralStorage: resource.MustParse("2Gi")}, Requests: corev1.ResourceList{corev1.ResourceEphemeralStorage: resource.MustParse("1Mi")},
		}
		s.Promise(pipeline)
		s.AwaitCause(s.Request("one", "{}"), api.PipelineFailedReason, "64 MiB")
	})
})
