//go:build long

package platform_test

import (
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/test/scene"
	"github.com/troth-platform/troth/workers/agent"
)

// severable is a connection that fails new requests while cut is set.
type severable struct {
	cut  *atomic.Bool
	next http.RoundTripper
}

func (s severable) RoundTrip(request *http.Request) (*http.Response, error) {
	if s.cut.Load() {
		return nil, errors.New("no route to the worker")
	}
	return s.next.RoundTrip(request)
}

var _ = It("turns a worker's requests Unknown while its agent is silent or cannot see, and recovers unaided", func() {
	s, git := cluster.NewPlatform()
	dev := agentDestination(s)
	promise := s.NewPromise(scene.Pipeline("render", configMapScript))
	s.Create(promise)
	request := s.Request("one", `{size: small, environment: dev}`)
	Eventually(s.Ready(request)).Should(And(HavePrefix("Unknown / Progressing"), ContainSubstring("troth worker join")))

	var cut atomic.Bool
	worker := rest.CopyConfig(cluster.Config)
	worker.Wrap(func(next http.RoundTripper) http.RoundTripper { return severable{&cut, next} })
	start := func() (stop func()) {
		return s.Agent(dev, cluster.Config, worker, func(options *agent.Options) {
			options.HeartbeatInterval.Duration, options.PollInterval.Duration = time.Second, time.Second
		})
	}
	unknown := func(cause string) {
		GinkgoHelper()
		Eventually(s.Ready(request)).Should(HavePrefix("Unknown / WorkerSilent / " + dev.Name + ": " + cause))
	}
	stop := start()
	s.AwaitReady(request)
	Eventually(s.Condition(dev, api.AgentConnectedCondition)).Should(HavePrefix("True"))

	By("cutting the agent off from its worker")
	cut.Store(true)
	unknown("The agent cannot reach its worker: no route to the worker")
	cut.Store(false)
	s.AwaitReady(request)

	By("stopping the agent")
	stop()
	unknown("The agent has been silent since 20")
	Expect(s.Status(request).Troth.Destinations).To(ConsistOf(HaveField("Ready", false)))

	By("starting one that has the earlier reports, and cannot read the store")
	git.SetDown(true)
	stop = start()
	unknown("The agent has read nothing since it started")
	git.SetDown(false)
	s.AwaitReady(request)

	By("deleting the request of a worker that is lost for good")
	stop()
	s.Delete(request)
	Eventually(s.Ready(request)).Should(And(ContainSubstring("has been silent since"), ContainSubstring(api.AbandonAnnotation)))
	s.Patch(dev, `{"metadata": {"annotations": {"`+api.AbandonAnnotation+`": "true"}}}`)
	s.AwaitGone(request)
})
