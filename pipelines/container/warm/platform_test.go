//go:build linux

package warm

import (
	"context"
	"crypto/tls"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/internal/manager/authority"
	"github.com/troth-platform/troth/pipelines"
	"github.com/troth-platform/troth/pipelines/bundle"
	"github.com/troth-platform/troth/pipelines/container/job"
	"github.com/troth-platform/troth/pipelines/runner"
)

// platform is a node, a manager's real handler, and a stand-in for the workflow that acts only when it is woken.
type platform struct {
	*node
	timing   timing
	executor atomic.Pointer[Executor]
	depose   func()

	state sync.Mutex
	// wanted are the runs under way. seen is the State that each owner last read.
	wanted  map[pipelines.Owner]*pipelines.Run
	seen    map[string]pipelines.State
	results map[string][]*bundle.Bundle
	jobs    []string
	// storing, while it is open, holds results up.
	storing chan struct{}
	// refused names a request whose result is not stored.
	refused      string
	offers       int
	promiseWakes int
}

func newPlatform() *platform {
	p := &platform{timing: usualTiming, wanted: map[pipelines.Owner]*pipelines.Run{}, seen: map[string]pipelines.State{}, results: map[string][]*bundle.Bundle{}}
	p.timing.firstPause, p.timing.firstRespite = 10*time.Millisecond, 10*time.Millisecond
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(reply http.ResponseWriter, request *http.Request) {
		p.executor.Load().ServeHTTP(reply, request)
	}))
	issuer := must(authority.New(time.Now()))
	server.TLS = &tls.Config{Certificates: []tls.Certificate{*must(issuer.Issue(time.Now(), runner.ServerName))}}
	server.StartTLS()
	DeferCleanup(server.Close)
	p.node = newNode(server.Listener.Addr().String(), issuer.Bundle())
	p.restart()
	DeferCleanup(func() { p.depose() })
	return p
}

// restart replaces the manager by one that knows nothing. It is told of no run until wake is called.
func (p *platform) restart() {
	if p.depose != nil {
		p.depose()
	}
	ctx, cancel := context.WithCancel(context.Background())
	e := New(ctx, Options{Cluster: p.node, Jobs: jobs{p}, Sink: p, Endpoint: func() job.Endpoint { return job.Endpoint{Address: p.address} }})
	e.timing = p.timing
	p.watch(e)
	p.executor.Store(e)
	var leading sync.WaitGroup
	leading.Go(func() { _ = e.Lead(ctx) })
	p.depose = func() { cancel(); leading.Wait() }
}

func (p *platform) with(change func()) {
	p.state.Lock()
	defer p.state.Unlock()
	change()
}

// request starts a run for each name.
func (p *platform) request(pipeline *api.Pipeline, names ...string) {
	for _, name := range names {
		p.launch(runOf(pipeline, name))
	}
}

func (p *platform) launch(run *pipelines.Run) {
	p.with(func() { p.wanted[run.Owner] = run })
	p.reconcile(run.Owner)
}

func (p *platform) reconcile(owner pipelines.Owner) {
	p.state.Lock()
	defer p.state.Unlock()
	run, e := p.wanted[owner], p.executor.Load()
	if owner.IsPromise() {
		p.promiseWakes++
	}
	if run == nil {
		return
	}
	if p.seen[owner.Name] = must(e.State(context.Background(), run.Ref)); p.seen[owner.Name].Phase == pipelines.Absent {
		Expect(e.Start(context.Background(), run)).To(Succeed())
	}
}

func (p *platform) Wake(owner pipelines.Owner) {
	go func() {
		defer GinkgoRecover()
		p.reconcile(owner)
	}()
}

func (p *platform) Deliver(ctx context.Context, ref pipelines.Ref, result *bundle.Bundle) error {
	var storing chan struct{}
	var refused bool
	if p.with(func() { storing, refused, p.offers = p.storing, p.refused == ref.Owner.Name, p.offers+1 }); refused {
		time.Sleep(10 * time.Millisecond)
		return context.DeadlineExceeded
	} else if storing != nil {
		select {
		case <-storing:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	p.with(func() {
		p.results[ref.Owner.Name] = append(p.results[ref.Owner.Name], result)
		delete(p.wanted, ref.Owner)
	})
	return nil
}

func (p *platform) offered() (count int) {
	p.with(func() { count = p.offers })
	return count
}

// output waits for a request's only result, and gives its files.
func (p *platform) output(name string) map[string]string {
	GinkgoHelper()
	var results []*bundle.Bundle
	Eventually(func() []*bundle.Bundle {
		p.with(func() { results = p.results[name] })
		return results
	}).Should(HaveLen(1), func() string { return fmt.Sprint(p.stateOf(name)()) })
	files := map[string]string{}
	for file, content := range results[0].Output {
		files[file] = strings.TrimSpace(string(content))
	}
	return files
}

func (p *platform) stateOf(name string) func() pipelines.State {
	return func() (state pipelines.State) {
		p.with(func() { state = p.seen[name] })
		return state
	}
}

// notes are what scripts have noted.
func (p *platform) notes() []string {
	content, _ := os.ReadFile(filepath.Join(p.dir, "notes"))
	return strings.Fields(string(content))
}

func (p *platform) touch(file string) {
	GinkgoHelper()
	Expect(os.WriteFile(filepath.Join(p.dir, file), nil, 0o600)).To(Succeed())
}

// jobs notes what is left to Jobs. The platform's state is locked when Start and State are called.
type jobs struct{ p *platform }

func (j jobs) Start(_ context.Context, run *pipelines.Run) error {
	j.p.jobs = append(j.p.jobs, run.Owner.Name)
	delete(j.p.wanted, run.Owner)
	return nil
}
func (jobs) State(context.Context, pipelines.Ref) (pipelines.State, error) {
	return pipelines.State{Phase: pipelines.Absent}, nil
}
func (jobs) Stop(context.Context, pipelines.Ref) error         { return nil }
func (jobs) Prune(context.Context, pipelines.Owner, int) error { return nil }

func (p *platform) ranAsJobs() (names []string) {
	p.with(func() { names = p.jobs })
	return names
}

// fromSecret has a container take its variables from the Secret s.
func fromSecret(pipeline *api.Pipeline, container int) *api.Pipeline {
	pipeline.Spec.Containers[container].EnvFrom = []corev1.EnvFromSource{{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: "s"}}}}
	return pipeline
}

// prelude gives scripts $NAME, `note WORD` which adds to $SHARED/notes, and `await FILE` for one in $SHARED.
const prelude = `NAME=$KRATIX_OBJECT_NAME; note() { echo "$1" >>$SHARED/notes; }; await() { until [ -e $SHARED/$1 ]; do sleep 0.01; done; }; `

// scripts is a pipeline with the containers c0, c1 and so on, and the rest of its spec in YAML.
func scripts(rest string, each ...string) *api.Pipeline {
	pipeline := pipelineOf(rest)
	for i, script := range each {
		pipeline.Spec.Containers = append(pipeline.Spec.Containers, api.Container{Name: fmt.Sprint("c", i), Image: "shell", Command: []string{"sh", "-ec", prelude + script}})
	}
	return pipeline
}
