package local_test

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/yaml"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/pipelines"
	"github.com/troth-platform/troth/pipelines/bundle"
	"github.com/troth-platform/troth/pipelines/container/local"
	"github.com/troth-platform/troth/pipelines/container/local/images"
	"github.com/troth-platform/troth/test/shellimage"
)

func TestLocal(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	RunSpecs(t, "Local executor")
}

var (
	storeDir string
	store    *images.Store
	owner    = pipelines.Owner{Promise: "probe", Namespace: "default", Name: "orders"}
)

var _ = BeforeSuite(func(ctx context.Context) {
	log.SetLogger(GinkgoLogr)
	// The suite must never fall back on the developer's own Docker.
	GinkgoT().Setenv("TROTH_RUNTIME", "bubblewrap")
	storeDir = GinkgoT().TempDir()
	var err error
	store, err = images.Open(storeDir)
	Expect(err).NotTo(HaveOccurred())
	shellimage.Load(store)
	Expect(local.Prepare(ctx, os.Stderr)).To(Succeed())
})

// rig is a running executor, and its Sink. Like a controller, it looks at a run's state only when it is woken.
type rig struct {
	*local.Executor
	dir  string
	stop func()

	mutex      sync.Mutex
	refs       []pipelines.Ref
	seen       map[string]pipelines.State
	delivered  map[string]*bundle.Bundle
	deliveries int
	refusals   int
}

func newRig(options local.Options) *rig {
	GinkgoHelper()
	if options.Dir == "" {
		options.Dir = GinkgoT().TempDir()
	}
	r := &rig{dir: options.Dir, seen: map[string]pipelines.State{}, delivered: map[string]*bundle.Bundle{}}
	options.Sink, options.Images = r, store
	var err error
	r.Executor, err = local.New(options)
	Expect(err).NotTo(HaveOccurred())
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error)
	go func() { ended <- r.Run(ctx) }()
	r.stop = sync.OnceFunc(func() {
		cancel()
		Eventually(ended).Should(Receive(BeNil()))
	})
	DeferCleanup(r.stop)
	return r
}

func (r *rig) Wake(woken pipelines.Owner) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for _, ref := range r.refs {
		if ref.Owner == woken {
			r.seen[ref.ID], _ = r.State(context.Background(), ref)
		}
	}
}

func (r *rig) Deliver(_ context.Context, ref pipelines.Ref, result *bundle.Bundle) error {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.deliveries++; r.deliveries <= r.refusals {
		return errors.New("not now")
	}
	r.delivered[ref.ID] = result
	return nil
}

// start's context is over at once, as a reconcile's is.
func (r *rig) start(run *pipelines.Run) *pipelines.Run {
	GinkgoHelper()
	r.mutex.Lock()
	r.refs = append(r.refs, run.Ref)
	r.mutex.Unlock()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	Expect(r.Start(ctx, run)).To(Succeed())
	return run
}

func (r *rig) stateOf(run *pipelines.Run) func() pipelines.State {
	return func() pipelines.State {
		r.mutex.Lock()
		defer r.mutex.Unlock()
		return r.seen[run.ID]
	}
}

func (r *rig) result(run *pipelines.Run) (result *bundle.Bundle) {
	GinkgoHelper()
	Eventually(func() error {
		r.mutex.Lock()
		defer r.mutex.Unlock()
		if result = r.delivered[run.ID]; result != nil {
			return nil
		}
		if r.seen[run.ID].Phase == pipelines.Failed {
			return StopTrying(r.seen[run.ID].Cause)
		}
		return errors.New("nothing delivered: " + r.seen[run.ID].Cause)
	}).Should(Succeed())
	return result
}

// output returns a run's files as text.
func (r *rig) output(run *pipelines.Run) map[string]string {
	GinkgoHelper()
	result := r.result(run)
	Expect(result.Refusal).To(BeEmpty())
	files := map[string]string{}
	for name, content := range result.Output {
		files[name] = strings.TrimSpace(string(content))
	}
	return files
}

func (r *rig) files(pattern string) func() ([]string, error) {
	return func() ([]string, error) { return filepath.Glob(filepath.Join(r.dir, pattern)) }
}

// log reads the log of the only container of that name.
func (r *rig) log(container string) func() string {
	return func() string {
		paths, _ := r.files("*/logs/" + container + ".log")()
		if len(paths) != 1 {
			return ""
		}
		content, _ := os.ReadFile(paths[0])
		return string(content)
	}
}

// newRun has a container for each script, named first, second and so on. It retries nothing.
func newRun(scripts ...string) *pipelines.Run {
	pipeline := &api.Pipeline{Metadata: metav1.ObjectMeta{Name: "inspect"}}
	pipeline.Spec.JobOptions.BackoffLimit = new(int32(0))
	for i, script := range scripts {
		pipeline.Spec.Containers = append(pipeline.Spec.Containers, api.Container{
			Name: []string{"first", "second", "third"}[i], Image: shellimage.Name,
			Command: []string{"sh", "-ec", "cd /kratix/output; " + script},
		})
	}
	object := &unstructured.Unstructured{}
	object.SetAPIVersion("example.com/v1")
	object.SetKind("Probe")
	object.SetName(owner.Name)
	return &pipelines.Run{
		Ref:    pipelines.Ref{ID: strings.ToLower(rand.Text()), Owner: owner, Namespace: "default"},
		Action: api.ActionConfigure, Pipeline: pipeline, Object: object, Plural: "probes",
	}
}

// with adds YAML to a run's pipeline spec and to its last container.
func with(run *pipelines.Run, spec, container string) *pipelines.Run {
	GinkgoHelper()
	Expect(yaml.UnmarshalStrict([]byte(spec), &run.Pipeline.Spec)).To(Succeed())
	containers := run.Pipeline.Spec.Containers
	Expect(yaml.UnmarshalStrict([]byte(container), &containers[len(containers)-1])).To(Succeed())
	return run
}

// sleeper returns a run that logs a line and hangs, and a word in the command line of each of its shells.
func sleeper() (run *pipelines.Run, marker string) {
	marker = rand.Text()
	run = newRun("(sleep 600; : " + marker + ") & echo started; wait")
	run.Pipeline.Spec.RestartPolicy = corev1.RestartPolicyNever
	return run, marker
}

// processesWith lists the command lines on this machine that hold text.
func processesWith(text string) func() []string {
	return func() (found []string) {
		paths, _ := filepath.Glob("/proc/[0-9]*/cmdline")
		for _, path := range paths {
			if line, _ := os.ReadFile(path); strings.Contains(string(line), text) {
				found = append(found, string(line))
			}
		}
		return found
	}
}

func haveState(phase pipelines.Phase, causes ...string) OmegaMatcher {
	matchers := []OmegaMatcher{HaveField("Phase", phase)}
	for _, cause := range causes {
		matchers = append(matchers, HaveField("Cause", ContainSubstring(cause)))
	}
	return And(matchers...)
}
