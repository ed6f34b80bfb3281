//go:build long

package platform_test

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/internal/manager"
	"github.com/troth-platform/troth/test/rig"
	"github.com/troth-platform/troth/test/scene"
)

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

// intercepting is the manager's connection, with its writes passed through write.
func intercepting(write func(request *http.Request, next http.RoundTripper) (*http.Response, error)) *rest.Config {
	config := cluster.ManagerConfig()
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(request *http.Request) (*http.Response, error) {
			if request.Method == http.MethodGet {
				return next.RoundTrip(request)
			}
			return write(request, next)
		})
	})
	return config
}

// dieAfterEachWrite runs one manager after another. Each is cut off as its first
// write lands, before it sees the reply, so that every point between two writes is a crash.
func dieAfterEachWrite(deaths *atomic.Int64) {
	errDead := errors.New("the manager is dead")
	var lock sync.Mutex
	var die context.CancelFunc
	config := intercepting(func(request *http.Request, next http.RoundTripper) (*http.Response, error) {
		// A token is no progress: the run that asked for it would never get to start.
		if strings.HasSuffix(request.URL.Path, "/token") {
			return next.RoundTrip(request)
		}
		lock.Lock()
		defer lock.Unlock()
		if die == nil || request.Context().Err() != nil {
			return nil, errDead
		}
		response, err := next.RoundTrip(request)
		if err != nil || response.StatusCode >= http.StatusBadRequest {
			return response, err
		}
		die()
		die = nil
		deaths.Add(1)
		return nil, errors.Join(errDead, response.Body.Close())
	})
	scene.Background(func(ctx context.Context) error {
		for ctx.Err() == nil {
			life, cancel := context.WithCancel(ctx)
			lock.Lock()
			die = cancel
			lock.Unlock()
			err := manager.Run(life, config, cluster.ManagerOptions())
			cancelled := life.Err() != nil
			if cancel(); !cancelled {
				return err
			}
		}
		return nil
	})
}

var _ = Describe("a manager that restarts", func() {
	It("finishes the journey though it dies after every write, and repeats no stored run", func() {
		var deaths atomic.Int64
		dieAfterEachWrite(&deaths)
		s, git := cluster.NewScene()
		dev := agentDestination(s)
		s.Agent(dev, cluster.Config, cluster.Config)
		// Each execution has a token of its own, which goes both into the output and into the status.
		const stamp = `token=$(head -c 12 /dev/urandom | od -An -tx1 | tr -d ' '); echo "t$token" >token.txt; echo "token: t$token" >/kratix/metadata/status.yaml; `
		promise := s.NewPromise(scene.Pipeline("render", stamp+configMapScript))
		promise.Spec.Workflows.Resource.Delete = scene.Steps(scene.Pipeline("drain", "true"))
		s.Create(promise)
		request := s.Request("one", "{size: small, environment: dev}")
		file := s.Folder("dev", "one", "render") + "token.txt"

		for generation, size := range []string{"small", "large"} {
			s.Patch(request, `{"spec": {"size": "`+size+`"}}`)
			s.AwaitReady(request)
			Expect(s.Runs(request)()).To(BeEquivalentTo(generation + 1))
			Expect(request.Object["status"]).To(HaveKeyWithValue("token", strings.TrimSpace(rig.Texts(git.Files)()[file])))
			Expect(strings.Fields(git.Run("log", "--format=%H", "main", "--", file))).To(HaveLen(generation + 1))
		}
		s.Remove(request)
		s.AwaitGone(configMap(s, "one"))
		s.Remove(promise)
		Expect(git.Files()).To(HaveLen(1), "only the canary's index is left")
		Expect(deaths.Load()).To(BeNumerically(">", 30))
	})

	It("still deletes a Promise whole when its names clash, its CRD lost its label, or a request its finalizer", func(ctx SpecContext) {
		stop := cluster.StartManager()
		s, git := cluster.NewScene()
		s.Destination("dev")
		promise, neighbour := s.Promise(scene.Pipeline("render", sizeScript)), s.NewPromise()
		neighbour.Name += "-neighbour"
		neighbour.Spec.API.Raw = []byte(strings.NewReplacer("Thing", "Other", "things", "others").Replace(string(neighbour.Spec.API.Raw)))
		s.Create(neighbour)
		kept, stripped := s.Request("kept", "{size: small}"), s.Request("stripped", "{size: small}")
		s.AwaitReady(neighbour, kept, stripped)
		editAPI(`"plural":"things"`, `"plural":"things","shortNames":["others"]`)(promise)
		s.Respec(promise)
		s.AwaitCause(promise, api.InvalidPromiseReason, `"others" is already in use`)

		crd := &apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: "things." + s.ID + ".example.com"}}
		s.Patch(crd, `{"metadata": {"labels": null}}`)
		Eventually(func() (map[string]string, error) {
			err := cluster.Client.Get(ctx, client.ObjectKeyFromObject(crd), crd)
			return crd.Labels, err
		}).Should(HaveKey(api.PromiseNameLabel))
		stop()
		s.Patch(stripped, `{"metadata": {"finalizers": null}}`)
		s.Remove(stripped)

		stop = cluster.StartManager()
		s.Remove(promise)
		s.AwaitGone(crd)
		Expect(git.Files()).To(BeEmpty())
		s.Remove(neighbour)
		stop()
	})

	It("writes nothing when all is settled, and moves nothing when the WorkPlacements are lost", func(ctx SpecContext) {
		stop := cluster.StartManager()
		s, git := cluster.NewScene()
		s.Destination("first")
		promise := s.NewPromise(scene.Pipeline("render", sizeScript))
		promise.Spec.Workflows.Promise.Configure = scene.Steps(scene.Pipeline("operator", "echo a >a"))
		s.Create(promise)
		settled := []client.Object{promise}
		for _, name := range []string{"a", "b", "c", "d"} {
			settled = append(settled, s.Request(name, "{size: small}"))
		}
		s.AwaitReady(settled...)
		for _, name := range []string{"second", "third", "fourth"} {
			s.AwaitReady(s.Destination(name))
		}
		Eventually(s.Ready(promise)).Should(HaveSuffix("4 Destinations"))
		stop()

		var writes sync.Map
		config := intercepting(func(request *http.Request, next http.RoundTripper) (*http.Response, error) {
			writes.Store(request.Method+" "+request.URL.Path, true)
			return next.RoundTrip(request)
		})
		tip := git.Tip()
		stop = rig.StartManagerWith(config, cluster.ManagerOptions())
		Consistently(func() (made []any) {
			writes.Range(func(write, _ any) bool { made = append(made, write); return true })
			return made
		}, 4*time.Second).Should(BeEmpty())
		stop()

		for _, placement := range placementsIn(s) {
			s.Patch(&placement, `{"metadata": {"finalizers": null}}`)
		}
		Expect(cluster.Client.DeleteAllOf(ctx, &api.WorkPlacement{}, client.InNamespace(s.ID))).To(Succeed())
		stop = cluster.StartManager()
		Eventually(func() []api.WorkPlacement { return placementsIn(s) }).Should(And(HaveLen(4),
			HaveEach(HaveField("Status.Delivery", And(HaveField("Name", s.ID+"-first"), HaveField("Ready", true))))))
		Expect(git.Tip()).To(Equal(tip))
		s.Remove(promise)
		stop()
	})
})
