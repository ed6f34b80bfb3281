//go:build long

package operations_test

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/troth-platform/troth/test/rig"
	"github.com/troth-platform/troth/test/scene"
)

// replica is a manager's metrics address.
type replica string

func startReplica() (replica, func()) {
	options := cluster.ManagerOptions()
	options.MetricsAddress, options.LeaderElection, options.LocalDir = freeAddress(), true, GinkgoT().TempDir()
	return replica(options.MetricsAddress), rig.StartManagerWith(cluster.ManagerConfig(), options)
}

func (r replica) scrape() (string, error) {
	response, err := http.Get("http://" + string(r) + "/metrics")
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s: %s", response.Status, body)
	}
	return string(body), err
}

// value gives a function for Eventually, which reads one series.
func (r replica) value(format string, labels ...any) func() (float64, error) {
	series := fmt.Sprintf(format, labels...)
	return func() (float64, error) {
		text, err := r.scrape()
		if err != nil {
			return 0, err
		}
		for line := range strings.Lines(text) {
			if value, found := strings.CutPrefix(line, series+" "); found {
				return strconv.ParseFloat(strings.TrimSpace(value), 64)
			}
		}
		return 0, fmt.Errorf("%s is not served", series)
	}
}

var (
	// notMetrics matches the parts of a query whose words are labels or text.
	notMetrics = regexp.MustCompile(`\{[^}]*\}|\[[^]]*\]|\b(by|on) \([^)]*\)|\w+\(`)
	metricName = regexp.MustCompile(`\b[a-z]+(_[a-z]+)+\b`)
)

var _ = It("serves on the leader what the alerts and the dashboard ask for, and nothing of what has gone", func(ctx SpecContext) {
	DeferCleanup(removeManager)
	cluster.Configure("controllerLeaderElection: {retryPeriod: 500ms}")
	first, stopFirst := startReplica()
	Eventually(first.value("troth_leader")).Should(Equal(1.0))
	second, _ := startReplica()
	s, git := cluster.NewScene()
	destination, store := withAgent(s), fmt.Sprintf(`{kind="GitStateStore",store=%q}`, s.ID)
	promise := s.Promise(scene.Pipeline("render", render))
	requests := func(on replica, state string) func() (float64, error) {
		return on.value(`troth_requests{promise=%q,state=%q}`, s.ID, state)
	}
	timed := func(on replica, change string) func() (float64, error) {
		return on.value(`troth_request_ready_duration_seconds_count{change=%q,promise=%q}`, change, s.ID)
	}
	runs := func(result string) func() (float64, error) {
		return first.value(`troth_pipeline_runs_total{action="configure",promise=%q,result=%q}`, s.ID, result)
	}
	lag := first.value(`troth_worker_lag_seconds{destination=%q}`, destination.Name)

	By("requesting, with no agent yet")
	good, bad := s.Request("good", "{size: small}"), s.Request("bad", "{size: broken}")
	Eventually(lag).Should(BeNumerically(">", 1))
	Eventually(requests(first, "failing")).Should(Equal(1.0))
	Expect(requests(first, "pending")()).To(Equal(1.0))
	Expect(first.value(`troth_worker_connected{destination=%q}`, destination.Name)()).To(BeZero())
	Eventually(runs("failed")).Should(Equal(1.0))
	Expect(runs("succeeded")()).To(Equal(1.0))

	By("starting the agent")
	s.Agent(destination, cluster.Config, cluster.Config)
	Eventually(timed(first, "create")).Should(Equal(1.0))
	Expect(first.value(`troth_request_ready_duration_seconds_sum{change="create",promise=%q}`, s.ID)()).To(BeNumerically(">", 1))
	Expect(lag()).To(BeZero())
	Expect(first.value("troth_store_push_duration_seconds_count%s", store)()).To(BeEquivalentTo(git.Commits()))
	Expect(first.value("troth_store_push_errors_total%s", store)()).To(BeZero())

	By("updating through an outage of the store")
	git.SetDown(true)
	s.Patch(good, `{"spec": {"size": "large"}}`)
	Eventually(first.value("troth_store_push_errors_total%s", store)).Should(BeNumerically(">", 0))
	Eventually(first.value("troth_store_ready%s", store)).Should(BeZero())
	git.SetDown(false)
	Eventually(timed(first, "update")).Should(Equal(1.0))

	By("finding every metric that is named")
	served, err := first.scrape()
	Expect(err).NotTo(HaveOccurred())
	_, rules := shippedRules()
	for _, query := range append(rules, dashboardQueries()...) {
		named := metricName.FindAllString(notMetrics.ReplaceAllString(query.Expr, " "), -1)
		Expect(named).NotTo(BeEmpty(), query.Expr)
		for _, name := range named {
			Expect(regexp.MustCompile("(?m)^"+name+"[{ ]").MatchString(served)).To(BeTrue(), "%s is not served", name)
		}
	}
	Expect(served).To(ContainSubstring(`workqueue_depth{controller="request/` + s.ID))
	promtool(ctx, map[string]string{"input": strings.Join(regexp.MustCompile(`(?m)^(# \w+ )?troth_.*\n`).FindAllString(served, -1), "")}, "check", "metrics")
	for _, family := range regexp.MustCompile(`# TYPE (troth_\w+)`).FindAllStringSubmatch(served, -1) {
		Expect(string(contentOf("../../docs/operating.md"))).To(ContainSubstring("`" + family[1] + "`"))
	}

	By("handing over to the other replica")
	Expect(second.value("troth_leader")()).To(BeZero())
	Expect(second.scrape()).NotTo(MatchRegexp(`(?m)^troth_.*` + s.ID))
	stopFirst()
	Eventually(requests(second, "ready")).Should(Equal(1.0))
	Expect(timed(second, "create")()).To(BeZero())

	By("deleting everything")
	s.Remove(bad)
	s.Remove(promise)
	s.Remove(destination)
	s.Remove(scene.Object("{apiVersion: platform.kratix.io/v1alpha1, kind: GitStateStore, metadata: {name: " + s.ID + "}}"))
	Eventually(second.scrape).ShouldNot(ContainSubstring(s.ID))
})
