package install

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/troth-platform/troth/lib/version"
)

var _ = DescribeTable("waiting for the manager",
	func(deploymentStatus, podStatus, holder, want string) {
		deployment, pod := &appsv1.Deployment{}, corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "new"}}
		Expect(yaml.UnmarshalStrict([]byte(deploymentStatus), &deployment.Status)).To(Succeed())
		Expect(yaml.UnmarshalStrict([]byte(podStatus), &pod.Status)).To(Succeed())
		lease := &coordinationv1.Lease{Spec: coordinationv1.LeaseSpec{HolderIdentity: &holder}}
		Expect(rolloutPending(deployment, []corev1.Pod{pod}, lease)).To(Equal(want))
	},
	Entry("ends when a current replica leads", "{replicas: 1, updatedReplicas: 1, availableReplicas: 1}", "", "new_1", ""),
	Entry("goes on while an old one does", "{replicas: 1, updatedReplicas: 1, availableReplicas: 1}", "", "old_1", "the manager to take the lead"),
	Entry("goes on during a rollout", "{replicas: 2, updatedReplicas: 1, availableReplicas: 1}", "", "new_1", "the manager to start"),
	Entry("names an image that cannot be pulled", "{replicas: 1, updatedReplicas: 1}",
		"containerStatuses: [{state: {waiting: {message: no such image}}}]", "", "the manager to start: no such image"),
	Entry("names a crash", "{replicas: 1, updatedReplicas: 1}",
		"containerStatuses: [{lastState: {terminated: {exitCode: 1, message: boom}}}]", "", "the manager to start: it exited with code 1: boom"),
)

var _ = It("records the program's version on every object, and installs no kind that it could not remove", func() {
	objects, err := Manifests()
	Expect(err).NotTo(HaveOccurred())
	for _, object := range objects {
		Expect(object.GetLabels()).To(HaveKeyWithValue(version.Label, version.Number))
		if object.GetKind() != "Namespace" {
			Expect(installedKinds).To(ContainElement(object.GroupVersionKind()))
		}
	}
})

var _ = DescribeTable("which version is later",
	func(later, earlier string) {
		Expect(version.Later(later, earlier)).To(BeTrue())
		Expect(version.Later(earlier, later)).To(BeFalse())
		Expect(version.Later(later, later)).To(BeFalse())
	},
	Entry("by number, not by text", "0.10.0", "0.9.0"),
	Entry("a release, after what led up to it", "0.1.0", "0.1.0-dev"),
	Entry("any, after none", "0.0.1", ""),
	Entry("any, after something else", "0.0.1", "latest"),
)

var _ = It("runs an image only under the manifests of its own minor version", func() {
	Expect(version.Fits("")).To(Succeed())
	Expect(version.Fits(version.Number)).To(Succeed())
	Expect(version.Fits("99.0.0")).To(MatchError(ContainSubstring("--image")))
})
