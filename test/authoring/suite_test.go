//go:build long

// Package authoring_test holds troth render and troth diff against the whole manager, a Git server and an agent.
// One API server is both the platform and the worker.
package authoring_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/troth-platform/troth/internal/cli"
	"github.com/troth-platform/troth/internal/sandbox/standin"
	"github.com/troth-platform/troth/test/rig"
	"github.com/troth-platform/troth/test/scene"
)

func TestAuthoring(t *testing.T) { rig.RunSuite(t, "authoring") }

var cluster *rig.Rig

var _ = BeforeSuite(func(ctx SpecContext) {
	cluster = rig.Start(ctx)
	cluster.StartManager()
	scene.Background(func(ctx context.Context) error { return standin.Run(ctx, cluster.Config) })
})

// outcome is what a command printed, and its exit code.
type outcome struct {
	Out, Err string
	Code     int
}

func troth(args ...string) outcome {
	var out, errOut strings.Builder
	code := cli.Run(context.Background(), append([]string{"troth"}, args...), genericiooptions.IOStreams{In: strings.NewReader(""), Out: &out, ErrOut: &errOut})
	return outcome{out.String(), errOut.String(), code}
}

func parse(text string) *unstructured.Unstructured {
	GinkgoHelper()
	object := &unstructured.Unstructured{}
	Expect(yaml.Unmarshal([]byte(text), object)).To(Succeed())
	return object
}

// fileOf writes objects to a file.
func fileOf(objects ...any) string {
	GinkgoHelper()
	var all []byte
	for _, object := range objects {
		text, err := yaml.Marshal(object)
		Expect(err).NotTo(HaveOccurred())
		all = append(append(all, "---\n"...), text...)
	}
	name := filepath.Join(GinkgoT().TempDir(), "objects.yaml")
	Expect(os.WriteFile(name, all, 0o600)).To(Succeed())
	return name
}

func current(object *unstructured.Unstructured) *unstructured.Unstructured {
	GinkgoHelper()
	live := object.DeepCopy()
	Expect(cluster.Client.Get(context.Background(), client.ObjectKeyFromObject(object), live)).To(Succeed())
	return live
}
