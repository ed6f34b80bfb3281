//go:build long

package admission_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/internal/importer"
	"github.com/troth-platform/troth/test/scene"
)

// corpus holds public definitions, with their example requests. It is not part of the project.
const corpus = "../../../shared/corpus/"

func imported(pattern string) *api.Promise {
	GinkgoHelper()
	names, err := filepath.Glob(pattern)
	Expect(err).NotTo(HaveOccurred())
	if len(names) == 0 && strings.HasPrefix(pattern, corpus) {
		Skip("there are no public definitions in " + corpus)
	}
	var files []importer.File
	for _, name := range names {
		content, err := os.ReadFile(name)
		Expect(err).NotTo(HaveOccurred())
		files = append(files, importer.File{Name: name, Content: content})
	}
	result, promise := importer.Import(files), &api.Promise{}
	Expect(result.Problems).To(BeEmpty())
	Expect(yaml.UnmarshalStrict(result.Promises, promise)).To(Succeed())
	return promise
}

var _ = Describe("imported Promises", Ordered, ContinueOnFailure, func() {
	BeforeAll(func() { startManager() })

	DescribeTable("are admitted with no warning", func(pattern string) { Expect(warningsOn(imported(pattern))).To(BeEmpty()) },
		Entry(nil, "../../internal/importer/testdata/crossplane.yaml"),
		Entry(nil, "../../internal/importer/testdata/kro.yaml"),
		Entry(nil, "../../internal/importer/testdata/metacontroller.yaml"),
		Entry(nil, "../../samples/cache-2022/promise.yaml"),
		Entry(nil, corpus+"crossplane/*"),
		Entry(nil, corpus+"kro/*"),
		Entry(nil, corpus+"metacontroller/*"),
	)

	// order installs a public definition, with this cluster as its worker, and makes its example request.
	order := func(s *scene.Scene, folder, example string) *unstructured.Unstructured {
		GinkgoHelper()
		promise, destination := imported(corpus+folder+"/*"), s.NewDestination("worker")
		destination.Spec.Agent, promise.Spec.DestinationSelectors = &api.AgentSpec{}, []api.Selector{{MatchLabels: destination.Labels}}
		s.Create(destination)
		s.Agent(destination, cluster.Config, cluster.Config)
		s.Create(promise)
		content, err := os.ReadFile(filepath.Join(corpus, folder, example))
		Expect(err).NotTo(HaveOccurred())
		request := scene.Object(string(content))
		request.SetNamespace(s.ID)
		s.Create(request)
		return request
	}

	It("give the bucket that Crossplane would", func(ctx SpecContext) {
		s, _ := cluster.NewScene()
		s.Create(scene.Object(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: buckets.s3.aws.upbound.io},
spec: {group: s3.aws.upbound.io, scope: Cluster, names: {kind: Bucket, plural: buckets}, versions: [{name: v1beta1, served: true, storage: true,
subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`))
		request := order(s, "crossplane", "xr.yaml")

		buckets := &unstructured.UnstructuredList{Object: map[string]any{"apiVersion": "s3.aws.upbound.io/v1beta1", "kind": "BucketList"}}
		Eventually(func() ([]unstructured.Unstructured, error) {
			err := cluster.Client.List(ctx, buckets)
			return buckets.Items, err
		}).Should(HaveLen(1))
		bucket := &buckets.Items[0]
		Expect(bucket.GetName()).To(HavePrefix("example-xr-bucket-"))
		Expect(yaml.Marshal(bucket.Object["spec"])).To(MatchYAML("{forProvider: {region: us-east-2}}"))
		Expect(s.Ready(request)()).NotTo(HavePrefix("True"))

		Expect(cluster.Client.Status().Patch(ctx, bucket, client.RawPatch(client.Merge.Type(), []byte(`{"status": {"conditions": [{"type": "Ready", "status": "True"}]}}`)))).To(Succeed())
		s.AwaitReady(request)
	})

	It("give the web app that kro would", func() {
		s, _ := cluster.NewScene()
		request := order(s, "kro", "instance.yaml")
		get := func(object client.Object) error {
			return cluster.Client.Get(context.Background(), client.ObjectKey{Namespace: "default", Name: "test-app"}, object)
		}
		rollout, service, ingress := scene.RollOut(cluster.Client, "default", "test-app"), &corev1.Service{}, &networkingv1.Ingress{}
		Expect(rollout.Pod.Spec.Containers).To(ConsistOf(And(HaveField("Image", "nginx"), HaveField("Ports", ConsistOf(HaveField("ContainerPort", int32(80)))))))
		Expect(get(service)).To(MatchError(ContainSubstring("not found")))

		rollout.Container("{ready: true, state: {running: {}}}")
		Eventually(get).WithArguments(ingress).Should(Succeed())
		Expect(get(service)).To(Succeed())
		Expect(service.Spec.Selector).To(Equal(map[string]string{"app": "test-app"}))
		Expect(service.Spec.Ports).To(ConsistOf(HaveField("TargetPort.IntVal", int32(80))))
		Expect(ingress.Spec.Rules[0].HTTP.Paths[0].Backend.Service.Name).To(Equal("test-app"))

		ingress.Status.LoadBalancer.Ingress = []networkingv1.IngressLoadBalancerIngress{{Hostname: "app.example.com"}}
		Expect(cluster.Client.Status().Update(context.Background(), ingress)).To(Succeed())
		Eventually(func() (any, error) {
			err := cluster.Client.Get(context.Background(), client.ObjectKeyFromObject(request), request)
			return request.Object["status"], err
		}).Should(And(HaveKeyWithValue("url", "app.example.com"), HaveKeyWithValue("availableReplicas", int64(1))))
		s.AwaitReady(request)
	})
})
