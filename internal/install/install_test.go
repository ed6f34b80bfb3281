package install

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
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
