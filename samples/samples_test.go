// Package samples_test takes each sample from source to a worker: it builds the
// image, runs the pipeline on the local executor, and applies the output.
package samples_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/pipelines"
	"github.com/troth-platform/troth/pipelines/bundle"
	"github.com/troth-platform/troth/pipelines/container/local/engine"
	"github.com/troth-platform/troth/pipelines/container/local/images"
	"github.com/troth-platform/troth/pipelines/container/local/podrun"
	"github.com/troth-platform/troth/test/testenv"
)

func TestSamples(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Samples")
}

var (
	cluster *testenv.Cluster
	node    podrun.Node
)

var _ = BeforeSuite(func(ctx context.Context) {
	if runtime.GOOS != "linux" {
		Skip("the pipelines run on bubblewrap")
	}
	GinkgoT().Setenv("TROTH_RUNTIME", "bubblewrap")
	var err error
	node.Engine, err = engine.Find(ctx, os.Stderr)
	Expect(err).NotTo(HaveOccurred())
	node.Images, err = images.Open(GinkgoT().TempDir())
	Expect(err).NotTo(HaveOccurred())
	cluster = testenv.StartCluster()
})

func read(path string) []byte {
	GinkgoHelper()
	content, err := os.ReadFile(path)
	Expect(err).NotTo(HaveOccurred())
	return content
}

func apply(ctx context.Context, manifest []byte) (*unstructured.Unstructured, error) {
	object := &unstructured.Unstructured{}
	if err := yaml.Unmarshal(manifest, object); err != nil {
		return nil, err
	}
	return object, cluster.Client.Apply(ctx, client.ApplyConfigurationFromUnstructured(object), client.FieldOwner("test"), client.ForceOwnership)
}

func loadImage(ctx context.Context, sample, tag string) {
	GinkgoHelper()
	binary := filepath.Join(GinkgoT().TempDir(), "pipeline")
	for _, args := range [][]string{
		{"build", "-buildvcs=false", "-o", binary, "./" + sample + "/pipeline"},
		{"run", "../hack/image", "--tag", tag, "--out", binary + ".tar", binary},
	} {
		command := exec.CommandContext(ctx, "go", args...)
		command.Env, command.Stderr = append(os.Environ(), "CGO_ENABLED=0"), GinkgoWriter
		Expect(command.Run()).To(Succeed())
	}
	Expect(node.Images.Load(ctx, binary+".tar")).To(ConsistOf(tag))
}

// fulfil applies a request's output, and gives the request the status that the pipeline wrote.
func fulfil(ctx context.Context, pipeline *api.Pipeline, request *unstructured.Unstructured) *bundle.Bundle {
	GinkgoHelper()
	pod, err := node.NewPod(&pipelines.Run{
		Ref:    pipelines.Ref{ID: "1", Owner: pipelines.Owner{Promise: "sample", Namespace: request.GetNamespace(), Name: request.GetName()}},
		Action: api.ActionConfigure, Pipeline: pipeline, Object: request,
	}, GinkgoT().TempDir())
	Expect(err).NotTo(HaveOccurred())
	result, err := pod.Attempt(ctx)
	Expect(result, err).To(HaveField("Output", HaveLen(1)))
	for _, file := range result.Output {
		for document := range strings.SplitSeq(string(file), "\n---\n") {
			Expect(apply(ctx, []byte(document))).Error().NotTo(HaveOccurred())
		}
	}
	var status any
	Expect(yaml.Unmarshal(result.Metadata[bundle.StatusFile], &status)).To(Succeed())
	request.Object["status"] = status
	return result
}

var _ = DescribeTable("a sample serves its requests",
	func(ctx context.Context, sample string) {
		var promise api.Promise
		var pipeline api.Pipeline
		var crd apiextensionsv1.CustomResourceDefinition
		Expect(yaml.UnmarshalStrict(read(sample+"/promise.yaml"), &promise)).To(Succeed())
		Expect(yaml.UnmarshalStrict(promise.Spec.Workflows.Resource.Configure[0].Raw, &pipeline)).To(Succeed())
		Expect(yaml.UnmarshalStrict(promise.Spec.API.Raw, &crd)).To(Succeed())
		for _, dependency := range promise.Spec.Dependencies {
			Expect(apply(ctx, dependency.Raw)).Error().NotTo(HaveOccurred())
		}
		Expect(cluster.Client.Create(ctx, &promise)).To(Succeed())
		Expect(cluster.Client.Create(ctx, &crd)).To(Succeed())
		loadImage(ctx, sample, pipeline.Spec.Containers[0].Image)

		bare, _, _ := strings.Cut(string(read(sample+"/request-dev.yaml")), "spec:")
		var request *unstructured.Unstructured
		Eventually(func() (err error) {
			request, err = apply(ctx, []byte(bare))
			return err
		}, time.Minute).Should(Succeed())
		Expect(request.Object).To(HaveKeyWithValue("spec", map[string]any{"size": "small", "environment": "dev"}))
		_, err := apply(ctx, []byte(bare+"spec: {environment: prod}"))
		Expect(err).To(MatchError(ContainSubstring("stays on its worker")))

		for _, environment := range []string{"dev", "prod"} {
			request, err := apply(ctx, read(sample+"/request-"+environment+".yaml"))
			Expect(err).NotTo(HaveOccurred())
			first := fulfil(ctx, &pipeline, request)
			Expect(first.Metadata[bundle.SelectorsFile]).To(ContainSubstring("environment: " + environment))
			Expect(fulfil(ctx, &pipeline, request)).To(Equal(first))
			Expect(unstructured.SetNestedField(request.Object, "large", "spec", "size")).To(Succeed())
			Expect(fulfil(ctx, &pipeline, request).Output).NotTo(Equal(first.Output))
		}
	},
	Entry(nil, "postgresql"),
	Entry(nil, "team-namespace"),
)
