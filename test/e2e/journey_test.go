//go:build e2e

package e2e_test

import (
	"os"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/test/scene"
	"github.com/troth-platform/troth/test/shellimage"
	"github.com/troth-platform/troth/test/storeserver"
)

// sample reads a file of the samples, with the stand-in for the one image that would have to be pulled.
func sample(path, namespace string) *unstructured.Unstructured {
	GinkgoHelper()
	content, err := os.ReadFile("../../samples/" + path)
	Expect(err).NotTo(HaveOccurred())
	object := &unstructured.Unstructured{}
	Expect(object.UnmarshalJSON(scene.Raw(strings.ReplaceAll(string(content), "docker.io/library/postgres:17", postgresStandIn)).Raw)).To(Succeed())
	object.SetNamespace(namespace)
	return object
}

// provideVolume gives a one-node cluster with no provisioner a volume for one database.
func provideVolume(ctx SpecContext, s *scene.Scene) {
	GinkgoHelper()
	var classes storagev1.StorageClassList
	Expect(cluster.List(ctx, &classes)).To(Succeed())
	if slices.ContainsFunc(classes.Items, func(class storagev1.StorageClass) bool {
		return class.Annotations["storageclass.kubernetes.io/is-default-class"] == "true"
	}) {
		return
	}
	folder := &corev1.HostPathVolumeSource{Path: "/tmp/troth-e2e/" + s.ID, Type: new(corev1.HostPathDirectoryOrCreate)}
	opener := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: s.ID, Name: "open-volume"}, Spec: corev1.PodSpec{
		RestartPolicy:   corev1.RestartPolicyNever,
		SecurityContext: &corev1.PodSecurityContext{RunAsUser: new(int64(0))},
		Volumes:         []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{HostPath: folder}}},
		Containers: []corev1.Container{{
			Name: "chmod", Image: shellimage.Name, Command: []string{"chmod", "777", "/data"}, VolumeMounts: []corev1.VolumeMount{{Name: "data", MountPath: "/data"}},
		}},
	}}
	s.Create(opener)
	s.Create(&corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: s.ID}, Spec: corev1.PersistentVolumeSpec{
		Capacity:               corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")},
		AccessModes:            []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		PersistentVolumeSource: corev1.PersistentVolumeSource{HostPath: folder},
	}})
}

// The cluster is its own dev worker. The prod Destination has no agent, so its journey ends in the store.
var _ = DescribeTable("the samples, with real Jobs",
	func(ctx SpecContext, useStore func(*scene.Scene) func() map[string][]byte) {
		s := scene.New(cluster)
		files := useStore(s)
		provideVolume(ctx, s)
		dev, prod := s.NewDestination("dev"), s.NewDestination("prod")
		dev.Spec.Agent, dev.Spec.StrictMatchLabels, prod.Spec.StrictMatchLabels = &api.AgentSpec{}, false, false
		s.Create(dev)
		s.Create(prod)
		s.Agent(dev, config, config)
		list := func(list client.ObjectList, namespace string) client.ObjectList {
			Expect(cluster.List(ctx, list, client.InNamespace(namespace))).To(Succeed())
			return list
		}

		By("installing the Promise, and requesting a dev and a prod database")
		promise := sample("postgresql/promise.yaml", "")
		s.Create(promise)
		s.AwaitReady(promise)
		first, second := sample("postgresql/request-dev.yaml", s.ID), sample("postgresql/request-prod.yaml", s.ID)
		s.Create(first)
		s.Create(second)
		s.AwaitReady(first, second)
		Expect(s.Status(first).Troth.Destinations).To(ConsistOf(And(HaveField("Name", dev.Name), HaveField("State", api.DeliveryHealthy), HaveField("Revision", Not(BeEmpty())))))
		Expect(s.Status(second).Troth.Destinations).To(ConsistOf(And(HaveField("Name", prod.Name), HaveField("State", api.DeliveryDelivered))))
		Expect(files()).To(HaveKey("prod/resources/" + s.ID + "/postgresql/orders-prod/server/5058f/server.yaml"))
		Expect(list(&appsv1.StatefulSetList{}, "postgresql")).To(HaveField("Items", ConsistOf(And(
			HaveField("Name", ContainSubstring("orders-dev")), HaveField("Status.ReadyReplicas", int32(1))))))

		By("updating one, and killing the manager while its Job runs")
		s.Patch(first, `{"spec": {"size": "medium"}}`)
		Eventually(list).WithArguments(&batchv1.JobList{}, s.ID).Should(HaveField("Items", HaveLen(3)))
		killManager(ctx)
		s.AwaitReady(first)
		var pods corev1.PodList
		Expect(list(&pods, "postgresql")).To(HaveField("Items", HaveLen(1)))
		Expect(pods.Items[0].Spec.Containers[0].Resources.Requests.Memory().String()).To(Equal("1Gi"))
		Expect(list(&batchv1.JobList{}, s.ID)).To(HaveField("Items", And(HaveLen(3), HaveEach(HaveField("Status.Failed", BeZero())))))

		By("deleting one, and then the Promise")
		s.Remove(first)
		Expect(list(&appsv1.StatefulSetList{}, "postgresql")).To(HaveField("Items", BeEmpty()))
		Expect(files()).NotTo(HaveKey(ContainSubstring("orders-dev")))
		s.Remove(promise)
		Expect(files()).NotTo(HaveKey(ContainSubstring("postgresql")))
		Expect(list(&batchv1.JobList{}, s.ID)).To(HaveField("Items", BeEmpty()))

		By("requesting a team's namespace")
		s.Create(sample("team-namespace/promise.yaml", ""))
		team := sample("team-namespace/request-dev.yaml", s.ID)
		s.Create(team)
		s.AwaitReady(team)
		Expect(list(&corev1.ResourceQuotaList{}, "")).To(HaveField("Items", ContainElement(HaveField("Namespace", ContainSubstring(team.GetName())))))
	},
	Entry("through Git", func(s *scene.Scene) func() map[string][]byte {
		git := storeserver.StartGit(reachable)
		s.UseGit(git)
		return git.Files
	}),
	Entry("through a bucket", func(s *scene.Scene) func() map[string][]byte {
		bucket := storeserver.StartBucket(reachable)
		s.UseBucket(bucket)
		return bucket.Files
	}),
)
