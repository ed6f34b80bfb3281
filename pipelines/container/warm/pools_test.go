//go:build linux

package warm

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	registryserver "github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/pipelines"
	"github.com/troth-platform/troth/pipelines/bundle"
	"github.com/troth-platform/troth/pipelines/runner"
	"github.com/troth-platform/troth/pipelines/runner/wire"
)

var _ = Describe("a pool", func() {
	var p *platform
	BeforeEach(func() { p = newPlatform() })
	exited := HaveField("Status.Phase", corev1.PodSucceeded)

	It("grows with a queue of slow runs up to its limit, and leaves only logs once it is idle", func() {
		p.request(scripts("execution: {mode: Warm, maxPods: 3, idleTimeout: 1s}", `note $NAME; await go`), numbered(7)...)
		Eventually(p.notes).Should(HaveLen(3))
		Consistently(p.list, 2*slowRun).Should(HaveLen(3))
		p.touch("go")
		for _, name := range numbered(7) {
			p.output(name)
		}
		Eventually(p.list).Should(And(HaveLen(3), HaveEach(exited)))
		Expect(p.executor.Load().Prune(context.Background(), pipelines.Owner{Promise: "shop"}, 0)).To(Succeed())
		Eventually(p.list).Should(BeEmpty())
		Eventually(func() int {
			e := p.executor.Load()
			e.lock.Lock()
			defer e.lock.Unlock()
			return len(e.pools) + len(e.runs)
		}).Should(BeZero())
	})

	It("serves one revision in one namespace, and goes with that revision once its runs have ended", func() {
		pipeline := scripts("", `[ $NAME != old ] || await go`)
		old, elsewhere, current := runOf(pipeline, "old"), runOf(pipeline, "elsewhere"), runOf(pipeline, "current")
		current.Revision.Version = "v2"
		elsewhere.Namespace, elsewhere.Revision = "other", current.Revision
		for _, run := range []*pipelines.Run{old, elsewhere, current} {
			p.launch(run)
		}
		p.executor.Load().Retain("shop", current.Revision, []string{"v2"})
		p.output("elsewhere")
		p.output("current")
		Expect(p.list()).To(HaveLen(3))
		p.touch("go")
		p.output("old")
		Eventually(p.list).Should(And(HaveLen(2), HaveEach(HaveField("Labels", HaveKeyWithValue(api.PoolLabel, keyOf(current).id)))))
	})

	It("replaces a pod that is old, or that cannot be cleaned", func() {
		pipeline := scripts(onePod, `[ $NAME != a ] || rm -r ../input`)
		p.request(pipeline, "a", "b")
		p.output("b")
		Expect(p.costs()[0]).To(Equal(2))
		p.timing.life = 0
		p.restart()
		Eventually(p.list).Should(HaveEach(exited))
	})

	It("says why it has no pod, and runs once it has", func() {
		p.locked(func() { p.refusal = errors.New("forbidden: exceeded quota") })
		p.request(scripts("", "true"), "a")
		Eventually(p.stateOf("a")).Should(HaveField("Cause", "its pod cannot be created: forbidden: exceeded quota"))
		p.locked(func() { p.refusal, p.idle = nil, true })
		Eventually(p.stateOf("a")).Should(HaveField("Cause", "no node has room"))
		p.locked(func() { p.idle = false })
		Expect(p.DeletePod(context.Background(), "", p.list()[0].Name)).To(BeFalse())
		p.output("a")
	})

	It("gives a run the pod that was made for it, though a Secret has changed since", func() {
		pipeline := fromSecret(scripts(onePod, `cat $ROOT/token >pod`), 0)
		p.locked(func() { p.idle = true })
		p.request(pipeline, "a")
		Eventually(p.list).Should(HaveLen(1))
		first := p.list()[0].Name
		p.locked(func() { p.secrets["s"] = map[string]string{"A": "changed"} })
		p.request(pipeline, "b")
		p.locked(func() {
			p.idle = false
			p.start(p.pods[first], filepath.Join(p.dir, "late"))
			p.report(p.pods[first])
		})
		Expect(p.output("a")).To(HaveKeyWithValue("pod", first))
		Expect(p.output("b")).To(HaveKeyWithValue("pod", Not(Equal(first))))
	})

	It("takes its only pod from a result that is not stored, and makes that again later", func() {
		p.timing.unstored = 50 * time.Millisecond
		p.restart()
		p.with(func() { p.refused = "a" })
		pipeline := fromSecret(scripts(onePod, `note $NAME`), 0)
		p.request(pipeline, "a")
		Eventually(p.offered).Should(BeNumerically(">", 1))
		p.locked(func() { p.secrets["s"] = map[string]string{"A": "changed"} })
		p.request(pipeline, "b")
		p.output("b")
		p.with(func() { p.refused = "" })
		p.output("a")
		Expect(p.notes()).To(ConsistOf("a", "b", "a"))
	})

	DescribeTable("serves other tenants while the manager has no room for one's result", func(later bool) {
		p.timing.turn = 10 * time.Millisecond
		p.restart()
		p.locked(func() { p.full, p.fullLater = "team", later })
		pipeline := scripts(onePod, `note $NAME; echo $NAME >out`)
		other := runOf(pipeline, "b")
		other.Owner.Namespace = "other"
		p.request(pipeline, "a")
		p.launch(other)
		p.output("b")
		Expect(p.offered()).To(Equal(1))
		p.locked(func() { p.full = "" })
		Expect(p.output("a")).To(HaveKeyWithValue("out", "a"))
		Expect(p.notes()).To(Equal([]string{"a", "b"}))
		Expect(p.costs()).To(Equal([2]int{1, 1}))
	},
		Entry("at all", false), Entry("once it is large", true),
	)

	It("says so if admission gives its pods another account", func() {
		p.locked(func() { p.account = "other" })
		p.request(scripts("", "true"), "a")
		Eventually(p.stateOf("a")).Should(HaveField("Cause", ContainSubstring("the service account other in place of shop-resource-configure-render")))
	})

	It("replaces a pod that does not reach the manager, and names the likely cause", func() {
		p.timing.absence = 100 * time.Millisecond
		p.restart()
		p.locked(func() { p.roots = nil })
		p.request(scripts("", "true"), "a")
		Eventually(p.stateOf("a")).Should(HaveField("Cause", ContainSubstring("if namespace team denies egress by NetworkPolicy")))
		Eventually(func() int { return p.costs()[0] }).Should(BeNumerically(">", 1))
	})

	Describe("under a new leader", func() {
		// One result is not stored yet, one run is under way, and one waits.
		var pipeline *api.Pipeline
		BeforeEach(func() {
			p.with(func() { p.storing = make(chan struct{}) })
			pipeline = scripts(onePod, `note $NAME; [ $NAME != running ] || await go; echo $NAME >out`)
			p.request(pipeline, "finished", "running", "waiting")
			Eventually(p.notes).Should(HaveLen(2))
			Eventually(p.offered).Should(Equal(1))
			p.with(func() { p.storing = nil })
		})
		reconnected := func() {
			Eventually(func() bool {
				e := p.executor.Load()
				e.lock.Lock()
				defer e.lock.Unlock()
				return e.pools[keyOf(runOf(pipeline, "any"))].members[0].met
			}).Should(BeTrue())
		}

		DescribeTable("loses no run and repeats none", func(podFirst bool) {
			if p.restart(); podFirst {
				reconnected()
			}
			p.request(pipeline, "waiting", "running", "finished")
			Expect(p.output("finished")).To(HaveKeyWithValue("out", "finished"))
			p.touch("go")
			Expect(p.output("running")).To(HaveKeyWithValue("out", "running"))
			p.output("waiting")
			Expect(p.notes()).To(Equal([]string{"finished", "running", "waiting"}))
			Expect(p.costs()[0]).To(Equal(1))
		},
			Entry("if the pod is back first", true),
			Entry("if the owners are", false),
		)

		DescribeTable("ends a run that is stopped before its pod is back, and starts no successor until then", func(ctx SpecContext, ownerGone bool) {
			// A pod that is not known is refused.
			var away *nodePod
			name := p.list()[0].Name
			p.locked(func() { away = p.pods[name]; delete(p.pods, name) })
			comeBack := sync.OnceFunc(func() { p.locked(func() { p.pods[name] = away }) })
			defer comeBack()
			p.timing.claim = time.Hour
			p.restart()
			e, stopped := p.executor.Load(), runOf(pipeline, "running")
			p.locked(func() { e.PodChanged(away.DeepCopy()) })
			if ownerGone {
				Expect(e.Prune(ctx, stopped.Owner, 0)).To(Succeed())
			} else {
				Expect(e.Stop(ctx, stopped.Ref)).To(Succeed())
			}
			successor := runOf(scripts("", "true"), "running")
			successor.ID, successor.Action = "next", api.ActionDelete
			p.launch(successor)
			Consistently(func() int { return p.costs()[0] }, 100*time.Millisecond).Should(Equal(1))
			comeBack()
			p.output("running")
			// It needs the pod that the stopped run had.
			p.request(pipeline, "waiting")
			p.output("waiting")
		},
			Entry("by its owner", false), Entry("with its owner", true),
		)

		It("takes no result, and ends a run, that no owner asks for", func() {
			p.timing.claim = 50 * time.Millisecond
			p.restart()
			p.request(pipeline, "waiting")
			p.output("waiting")
			Expect(p.offered()).To(Equal(2))
		})
	})

	It("keeps the count of a run's failures under a new leader", func() {
		p.timing.firstPause = longestPause
		p.restart()
		pipeline := scripts("jobOptions: {backoffLimit: 2}", `note try; echo try $(grep -c . $SHARED/notes); false`)
		p.request(pipeline, "a")
		Eventually(p.stateOf("a")).Should(HaveField("Cause", HaveSuffix("try 2")))
		p.timing.firstPause = time.Millisecond
		p.restart()
		p.request(pipeline, "a")
		Eventually(p.stateOf("a")).Should(Equal(failed(`container "c0" exited with code 1: try 3`)))
	})

	Describe("and a pod that says what it likes", func() {
		dial := func(token string, hello wire.Report) (*wire.Link, error) {
			file := filepath.Join(GinkgoT().TempDir(), "token")
			Expect(os.WriteFile(file, []byte(token), 0o600)).To(Succeed())
			conn, in, err := runner.Uploader{Address: p.address, Authority: p.roots, TokenFile: file}.Upgrade(context.Background(), wire.Path, wire.Protocol)
			if err != nil {
				return nil, err
			}
			link := wire.Remote(conn, in, wire.MaxOrderBytes)
			DeferCleanup(link.Close)
			link.Send(hello, nil)
			return link, nil
		}
		var victim *pipelines.Run
		// twin adds a pod like the victim's, which no kubelet runs.
		twin := func(change func(*corev1.Pod)) string {
			pod := p.list()[0]
			pod.Name, pod.Status = "twin", corev1.PodStatus{}
			change(pod)
			p.locked(func() { p.pods[pod.Name] = &nodePod{Pod: pod} })
			return pod.Name
		}
		BeforeEach(func() {
			victim = runOf(scripts(onePod, `note $NAME; await go; echo genuine >out`), "victim")
			p.launch(victim)
			Eventually(p.notes).Should(HaveLen(1))
		})

		It("refuses a token that is no warm pod's", func() {
			Expect(dial("nobody", wire.Report{})).Error().To(MatchError(ContainSubstring("401")))
			Expect(dial(twin(func(pod *corev1.Pod) { delete(pod.Labels, api.PoolLabel) }), wire.Report{})).Error().To(MatchError(ContainSubstring("401")))
		})

		DescribeTable("takes nothing from it for a run that it was not given", func(change func(*corev1.Pod), alsoWaiting bool) {
			hello := wire.Report{Held: []wire.Name{nameOf(victim.Ref)}}
			if alsoWaiting {
				p.request(victim.Pipeline, "waiting")
				hello.Free, hello.Held = true, append(hello.Held, nameOf(runOf(victim.Pipeline, "waiting").Ref))
			}
			link := must(dial(twin(change), hello))
			forged := must((&bundle.Bundle{Output: map[string][]byte{"out": []byte("forged")}}).Pack())
			for _, held := range hello.Held {
				link.Send(wire.Report{Outcome: &wire.Outcome{ID: held.ID}}, forged)
				link.Send(wire.Report{Outcome: &wire.Outcome{ID: held.ID, Failure: &wire.Failure{Count: 100}}}, nil)
			}
			// The manager hangs up at this, by when it has read the rest.
			link.Send("no report", nil)
			for order := range wire.Each[wire.Order](link) {
				Expect(order).To(And(HaveField("Run", BeNil()), HaveField("Resume", BeEmpty())))
			}
			if p.touch("go"); alsoWaiting {
				Expect(p.output("waiting")).To(HaveKeyWithValue("out", "genuine"))
			}
			Expect(p.output("victim")).To(HaveKeyWithValue("out", "genuine"))
		},
			Entry("in the same pool", func(*corev1.Pod) {}, false),
			Entry("in another namespace", func(pod *corev1.Pod) { pod.Namespace = "other" }, true),
			Entry("in another pool", func(pod *corev1.Pod) { pod.Labels[api.PoolLabel] = "other" }, true),
			Entry("with another account", func(pod *corev1.Pod) { pod.Spec.ServiceAccountName = "default" }, true),
		)
	})

	It("leaves to Jobs what is not meant to be warm, or cannot be", func() {
		byDefault := runOf(scripts("execution: {mode: ''}", "true"), "by-default")
		p.request(byDefault.Pipeline, "unset")
		p.request(scripts("volumes: [{name: v, ephemeral: {}}]", "true"), "unfit")
		optedOut := runOf(scripts("execution: {mode: Job}", "true"), "opted-out")
		byDefault.Defaults.ExecutionMode, optedOut.Defaults.ExecutionMode = api.ExecutionWarm, api.ExecutionWarm
		p.launch(byDefault)
		p.launch(optedOut)
		p.output("by-default")
		Expect(p.ranAsJobs()).To(Equal([]string{"unset", "unfit", "opted-out"}))
	})

	It("reads an image's command with the pull Secret, and until it can says why the runs are Jobs", func() {
		served := registryserver.New(registryserver.Logger(log.New(io.Discard, "", 0)))
		server := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, request *http.Request) {
			if user, password, _ := request.BasicAuth(); user != "shop" || password != "secret" {
				reply.Header().Set("WWW-Authenticate", `Basic realm="test"`)
				reply.WriteHeader(http.StatusUnauthorized)
				return
			}
			served.ServeHTTP(reply, request)
		}))
		DeferCleanup(server.Close)
		host := strings.TrimPrefix(server.URL, "http://")
		image := must(mutate.Config(empty.Image, v1.Config{Entrypoint: []string{"sh", "-c", `echo "$0" >>out`}, Cmd: []string{"$(KRATIX_OBJECT_NAME)"}}))
		Expect(remote.Write(must(name.ParseReference(host+"/app:1")), image, remote.WithAuth(&authn.Basic{Username: "shop", Password: "secret"}))).To(Succeed())
		pipeline := pipelineOf(fmt.Sprintf(`
imagePullSecrets: [{name: pull}]
containers: [{name: a, image: "%[1]s/app:1"}, {name: b, image: "%[1]s/app:1", args: ["$(KRATIX_OBJECT_NAME)"]}]`, host))
		e := p.executor.Load()
		e.registry.maxAge = 0
		obstacle := func() string {
			if why, known := e.Obstacle(runOf(pipeline, "any")); known {
				return why
			}
			return "unknown"
		}
		Expect(obstacle()).To(Equal("unknown"))

		p.request(pipeline, "first")
		Eventually(p.ranAsJobs).Should(Equal([]string{"first"}))
		Expect(obstacle()).To(And(HavePrefix(`container "a" has no command`), ContainSubstring("for namespace team: "+host+" answers 401")))

		p.locked(func() {
			p.secrets["pull"] = map[string]string{corev1.DockerConfigJsonKey: fmt.Sprintf(`{"auths": {%q: {"username": "shop", "password": "secret"}}}`, host)}
		})
		Eventually(func() string { p.request(pipeline, "again"); return obstacle() }).Should(BeEmpty())
		p.request(pipeline, "warm")
		Expect(p.output("warm")).To(HaveKeyWithValue("out", "$(KRATIX_OBJECT_NAME)\nwarm"))
		Eventually(func() (count int) { p.with(func() { count = p.promiseWakes }); return count }).Should(Equal(2))
	})
})
