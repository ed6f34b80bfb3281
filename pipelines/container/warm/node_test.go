//go:build linux

package warm

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"syscall"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/troth-platform/troth/pipelines/bundle"
	"github.com/troth-platform/troth/pipelines/container/job"
	"github.com/troth-platform/troth/pipelines/container/local/images"
	"github.com/troth-platform/troth/pipelines/runner"
	"github.com/troth-platform/troth/pipelines/runner/conductor"
	"github.com/troth-platform/troth/pipelines/runner/step"
)

// node plays the API server and the kubelet. A pod is a real conductor and real steps, and a folder that scripts know as $ROOT.
// All pods share $SHARED. A pod's token is its name.
type node struct {
	dir     string
	address string
	roots   []byte
	log     *gbytes.Buffer

	lock    sync.Mutex
	pods    map[string]*nodePod
	watcher *Executor
	secrets map[string]map[string]string
	// refusal, if set, refuses pods. With idle, they are made and never started.
	refusal error
	idle    bool
	// crashing makes each pod fail as it starts.
	crashing bool
	// full is a tenant for whose results the manager has no room: none at all, or with fullLater none to grow.
	full      string
	fullLater bool
	// account, if set, replaces that of each pod.
	account       string
	made, reviews int
	running       sync.WaitGroup
}

type nodePod struct {
	*corev1.Pod
	steps []*exec.Cmd
	stop  func()
}

func newNode(address string, roots []byte) *node {
	// A socket's path must be short.
	n := &node{dir: must(os.MkdirTemp("", "warm")), address: address, roots: roots, log: gbytes.NewBuffer(), pods: map[string]*nodePod{}, secrets: map[string]map[string]string{}}
	DeferCleanup(func() error {
		n.locked(func() { n.refusal = errors.New("the node is down") })
		for _, pod := range n.list() {
			Expect(n.DeletePod(context.Background(), pod.Namespace, pod.Name)).Error().NotTo(HaveOccurred())
		}
		n.running.Wait()
		GinkgoWriter.Printf("%s", n.log.Contents())
		return os.RemoveAll(n.dir)
	})
	return n
}

func (n *node) locked(change func()) {
	n.lock.Lock()
	defer n.lock.Unlock()
	change()
}

func (n *node) list() (pods []*corev1.Pod) {
	n.locked(func() {
		for _, pod := range n.pods {
			pods = append(pods, pod.DeepCopy())
		}
	})
	return pods
}

// costs are the pods that have been made, and the tokens that have been reviewed.
func (n *node) costs() (costs [2]int) {
	n.locked(func() { costs = [2]int{n.made, n.reviews} })
	return costs
}

func (n *node) watch(e *Executor) {
	n.locked(func() {
		n.watcher = e
		for _, pod := range n.pods {
			e.PodChanged(pod.DeepCopy())
		}
	})
}

// report needs the lock.
func (n *node) report(pod *nodePod) {
	if pod.DeletionTimestamp != nil && (pod.stop == nil || standingOf(pod.Pod) == ended) {
		delete(n.pods, pod.Name)
		n.watcher.PodGone(pod.DeepCopy())
	} else {
		n.watcher.PodChanged(pod.DeepCopy())
	}
}

func (n *node) CreatePod(_ context.Context, made *corev1.Pod, _ string) error {
	defer GinkgoRecover()
	n.lock.Lock()
	defer n.lock.Unlock()
	if n.refusal != nil {
		return fmt.Errorf("pods %q is %w", made.Name, n.refusal)
	}
	pod := &nodePod{Pod: made.DeepCopy()}
	pod.Spec.ServiceAccountName = cmp.Or(n.account, pod.Spec.ServiceAccountName)
	pod.CreationTimestamp, n.pods[pod.Name] = metav1.Now(), pod
	if n.made++; n.crashing {
		pod.Status = corev1.PodStatus{Phase: corev1.PodFailed, ContainerStatuses: []corev1.ContainerStatus{{
			Name: "c0", State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 128, Message: "no such user"}},
		}}}
	} else if !n.idle {
		n.start(pod, filepath.Join(n.dir, strconv.Itoa(n.made)))
	}
	n.report(pod)
	return nil
}

func (n *node) start(pod *nodePod, root string) {
	in := func(path string) string { return filepath.Join(root, path) }
	for _, c := range pod.Spec.Containers {
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, corev1.ContainerStatus{Name: c.Name, State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}})
		for _, mount := range c.VolumeMounts {
			Expect(os.MkdirAll(in(mount.MountPath), 0o755)).To(Succeed())
		}
	}
	Expect(errors.Join(os.Mkdir(in("tmp"), 0o755), os.WriteFile(in("tmp/from-image"), []byte("original\n"), 0o644), os.WriteFile(in("token"), []byte(pod.Name), 0o600))).To(Succeed())
	ctx, stop := context.WithCancel(context.Background())
	pod.stop = stop
	n.running.Go(func() {
		err := conductor.Conductor{
			Manager: runner.Uploader{Address: n.address, Authority: n.roots, TokenFile: in("token")}, Socket: in("socket"), Steps: len(pod.Spec.Containers) - 1,
			InputDir: in(bundle.InputDir), OutputDir: in(bundle.OutputDir), MetadataDir: in(bundle.MetadataDir),
		}.Serve(ctx)
		n.exited(pod, 0, err)
	})
	for i, c := range pod.Spec.Containers[1:] {
		s := step.Step{Index: must(strconv.Atoi(c.Command[2])), Socket: in("socket"), Image: []string{in("tmp")}, MessageFile: in("message")}
		for _, dir := range c.Args {
			s.Scratch = append(s.Scratch, in(dir))
		}
		process := exec.Command(must(os.Executable()), stepArgument, string(must(json.Marshal(s))))
		process.Env = append(n.environment(c), "ROOT="+root, "SHARED="+n.dir, "PATH="+os.Getenv("PATH"), "FROM_IMAGE=image", "GORACE=atexit_sleep_ms=0")
		process.Dir, process.Stdout, process.Stderr = in(bundle.OutputDir), n.log, n.log
		Expect(process.Start()).To(Succeed())
		pod.steps = append(pod.steps, process)
		n.running.Go(func() { n.exited(pod, i+1, process.Wait()) })
	}
}

func (n *node) environment(c corev1.Container) (entries []string) {
	env := map[string]string{}
	for _, from := range c.EnvFrom {
		maps.Copy(env, n.secrets[from.SecretRef.Name])
	}
	for _, variable := range c.Env {
		if variable.ValueFrom == nil {
			env[variable.Name] = runner.Expand(variable.Value, env)
		} else if value, found := n.secrets[variable.ValueFrom.SecretKeyRef.Name][variable.ValueFrom.SecretKeyRef.Key]; found {
			env[variable.Name] = value
		}
	}
	for name, value := range env {
		entries = append(entries, name+"="+value)
	}
	return entries
}

// exited takes a failure for a lack of memory once $SHARED/out-of-memory exists.
func (n *node) exited(pod *nodePod, container int, err error) {
	end := &corev1.ContainerStateTerminated{FinishedAt: metav1.Now()}
	if err != nil {
		end.ExitCode = 137
		if _, err := os.Stat(filepath.Join(n.dir, "out-of-memory")); err == nil {
			end.Reason = "OOMKilled"
		}
	}
	n.locked(func() {
		pod.Status.ContainerStatuses[container].State = corev1.ContainerState{Terminated: end}
		if !slices.ContainsFunc(pod.Status.ContainerStatuses, func(s corev1.ContainerStatus) bool { return s.State.Running != nil }) {
			pod.Status.Phase = corev1.PodSucceeded
		}
		n.report(pod)
	})
}

func (n *node) DeletePod(_ context.Context, _, name string) (gone bool, _ error) {
	n.lock.Lock()
	defer n.lock.Unlock()
	pod := n.pods[name]
	if pod == nil {
		return true, nil
	}
	if pod.DeletionTimestamp = new(metav1.Now()); pod.stop != nil {
		pod.stop()
	}
	for _, process := range pod.steps {
		_ = process.Process.Signal(syscall.SIGTERM)
	}
	n.report(pod)
	return false, nil
}

func (n *node) PodOf(_ context.Context, token, _ string) (*corev1.Pod, string, error) {
	n.lock.Lock()
	defer n.lock.Unlock()
	if n.reviews++; n.pods[token] == nil {
		return nil, "", job.ErrNotARun
	}
	return n.pods[token].DeepCopy(), n.pods[token].Spec.ServiceAccountName, nil
}

func (*node) Obstruction(_ context.Context, pod *corev1.Pod) (string, error) {
	if standingOf(pod) == starting {
		return "no node has room", nil
	}
	return "", nil
}

func (n *node) Version(_ context.Context, _ string, source Source) (version string, _ error) {
	n.locked(func() {
		if data, found := n.secrets[source.Name]; found {
			version = fmt.Sprint(data)
		}
	})
	return version, nil
}

func (n *node) PullSecrets(_ context.Context, _, _ string, listed []corev1.LocalObjectReference) (images.PullSecrets, error) {
	return images.PullSecrets{Names: listed, Read: func(_ context.Context, name string) (data map[string]string, _ error) {
		n.locked(func() { data = n.secrets[name] })
		return data, nil
	}}, nil
}

func (n *node) Admit(ctx context.Context, tenant string) (func(int64) error, func(), error) {
	wait := func(later bool) error {
		var full bool
		if n.locked(func() { full = n.full == tenant && n.fullLater == later }); !full {
			return nil
		}
		<-ctx.Done()
		return ctx.Err()
	}
	return func(int64) error { return wait(true) }, func() {}, wait(false)
}
