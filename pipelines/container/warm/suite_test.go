package warm

import (
	"context"
	"encoding/json"
	"log"
	"os"
	"os/signal"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/pipelines"
	"github.com/troth-platform/troth/pipelines/runner/step"
)

// stepArgument makes this program a step, which needs a process of its own.
const stepArgument = "be-a-step"

func TestMain(m *testing.M) {
	if len(os.Args) != 3 || os.Args[1] != stepArgument {
		os.Exit(m.Run())
	}
	var s step.Step
	if err := json.Unmarshal([]byte(os.Args[2]), &s); err != nil {
		log.Fatal(err)
	}
	s.Stdout, s.Stderr = os.Stdout, os.Stderr
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	err := s.Serve(ctx)
	if stop(); err != nil {
		log.Fatal(err)
	}
}

func TestWarm(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	SetDefaultEventuallyPollingInterval(5 * time.Millisecond)
	log.SetOutput(GinkgoWriter)
	RunSpecs(t, "Warm pods")
}

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

// pipelineOf reads a Pipeline's spec from YAML. It is warm unless that says otherwise.
func pipelineOf(spec string) *api.Pipeline {
	GinkgoHelper()
	pipeline := &api.Pipeline{Spec: api.PipelineSpec{Execution: api.Execution{Mode: api.ExecutionWarm}}}
	pipeline.Metadata.Name = "render"
	Expect(yaml.UnmarshalStrict([]byte(spec), &pipeline.Spec)).To(Succeed())
	return pipeline
}

// runOf is the first run of the request team/name.
func runOf(pipeline *api.Pipeline, name string) *pipelines.Run {
	object := &unstructured.Unstructured{}
	object.SetAPIVersion("example.com/v1")
	object.SetKind("Thing")
	object.SetName(name)
	return &pipelines.Run{
		Ref:    pipelines.Ref{ID: "id-" + name, Namespace: "team", Owner: pipelines.Owner{Promise: "shop", Namespace: "team", Name: name}},
		Action: api.ActionConfigure, Pipeline: pipeline, Object: object, Revision: pipelines.Revision{Version: "v1", Hash: "a"},
	}
}
