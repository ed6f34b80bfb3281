//go:build long

package operations_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/yaml"

	"github.com/troth-platform/troth/lib/programs"
)

const monitoring = "../../config/monitoring"

type rule struct {
	Alert string `json:"alert"`
	Expr  string `json:"expr"`
}

func contentOf(path string) []byte {
	GinkgoHelper()
	content, err := os.ReadFile(path)
	Expect(err).NotTo(HaveOccurred())
	return content
}

// shippedRules gives the PrometheusRule as a rule file, and its rules.
func shippedRules() (file []byte, rules []rule) {
	GinkgoHelper()
	var resource struct{ Spec json.RawMessage }
	Expect(yaml.Unmarshal(contentOf(monitoring+"/rules.yaml"), &resource)).To(Succeed())
	var spec struct{ Groups []struct{ Rules []rule } }
	Expect(json.Unmarshal(resource.Spec, &spec)).To(Succeed())
	for _, group := range spec.Groups {
		rules = append(rules, group.Rules...)
	}
	Expect(rules).NotTo(BeEmpty())
	return resource.Spec, rules
}

// dashboardQueries are those of the panels, with the variables filled in as Grafana would.
func dashboardQueries() (queries []rule) {
	GinkgoHelper()
	var dashboard struct{ Panels []struct{ Targets []rule } }
	Expect(json.Unmarshal(contentOf(monitoring+"/dashboard.json"), &dashboard)).To(Succeed())
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, rule{fmt.Sprint("Query", len(queries)), strings.NewReplacer("$__rate_interval", "5m", "$promise", ".*").Replace(target.Expr)})
		}
	}
	Expect(queries).NotTo(BeEmpty())
	return queries
}

// promtool runs in a folder with these files, and reads the one named input.
func promtool(ctx SpecContext, files map[string]string, args ...string) {
	GinkgoHelper()
	path, err := programs.Find(ctx, programs.Promtool, os.Stderr)
	Expect(err).NotTo(HaveOccurred())
	command := exec.CommandContext(ctx, path, args...)
	command.Dir, command.Stdin = GinkgoT().TempDir(), strings.NewReader(files["input"])
	for name, content := range files {
		Expect(os.WriteFile(filepath.Join(command.Dir, name), []byte(content), 0o600)).To(Succeed())
	}
	output, err := command.CombinedOutput()
	Expect(err).NotTo(HaveOccurred(), string(output))
}

// calm is an hour of a platform with nothing wrong, a sample a minute. Another program's queue is long.
var calm = map[string]string{
	`troth_build_info{instance="a"}`: "1x60", `troth_build_info{instance="b"}`: "1x60",
	`troth_leader{instance="a"}`: "1x20 0x40", `troth_leader{instance="b"}`: "0x22 1x38",
	`workqueue_depth{instance="a", controller="work"}`: "3x60", `workqueue_depth{instance="other", controller="work"}`: "900x60",
	`controller_runtime_reconcile_errors_total{instance="a", controller="work"}`:     "0x30 1x30",
	`controller_runtime_reconcile_errors_total{instance="other", controller="work"}`: "0+5x60",
	`troth_promise_ready{promise="db"}`:                                              "0x5 1x55",
	`troth_request_oldest_seconds{promise="db", state="failing"}`:                    "60x60",
	`troth_request_oldest_seconds{promise="db", state="deleting"}`:                   "60x60",
	`troth_request_oldest_seconds{promise="db", state="paused"}`:                     "9000x60",
	`troth_request_ready_duration_seconds_bucket{promise="db", le="600"}`:            "0+1x60",
	`troth_request_ready_duration_seconds_bucket{promise="db", le="1800"}`:           "0+1x60",
	`troth_request_ready_duration_seconds_bucket{promise="db", le="+Inf"}`:           "0+1x60",
	`troth_pipeline_runs_total{promise="db", result="failed"}`:                       "0x40 1x20",
	`troth_pipeline_runs_total{promise="db", result="succeeded"}`:                    "0+9x60",
	`troth_store_ready{store="git"}`:                                                 "1x30 0 1x29",
	`troth_store_push_errors_total{store="git"}`:                                     "0x30 4x30",
	`troth_store_push_duration_seconds_bucket{store="git", le="10"}`:                 "0+1x60",
	`troth_store_push_duration_seconds_bucket{store="git", le="30"}`:                 "0+1x60",
	`troth_store_push_duration_seconds_bucket{store="git", le="+Inf"}`:               "0+1x60",
	`troth_destination_ready{destination="edge"}`:                                    "1x60",
	`troth_worker_connected{destination="edge"}`:                                     "1x30 0x3 1x27",
	`troth_worker_compatible{destination="edge"}`:                                    "1x60",
	`troth_worker_lag_seconds{destination="edge"}`:                                   "2x60",
}

// troubles has, for each alert, the series that differ from calm when it alone is to fire.
var troubles = map[string]map[string]string{
	"TrothNoLeader":            {`troth_leader{instance="b"}`: "0x60"},
	"TrothOneReplica":          {`troth_build_info{instance="b"}`: "1x5 stale"},
	"TrothQueueBacklog":        {`workqueue_depth{instance="a", controller="work"}`: "200x60"},
	"TrothReconcileErrors":     {`controller_runtime_reconcile_errors_total{instance="a", controller="work"}`: "0+6x60"},
	"TrothPromiseNotReady":     {`troth_promise_ready{promise="db"}`: "0x60"},
	"TrothRequestsNotReady":    {`troth_request_oldest_seconds{promise="db", state="failing"}`: "0+60x60"},
	"TrothDeletionStuck":       {`troth_request_oldest_seconds{promise="db", state="deleting"}`: "0+60x60"},
	"TrothRequestsSlow":        {`troth_request_ready_duration_seconds_bucket{promise="db", le="600"}`: "0x60"},
	"TrothRunsFailing":         {`troth_pipeline_runs_total{promise="db", result="failed"}`: "0x40 5x20"},
	"TrothStoreNotReady":       {`troth_store_ready{store="git"}`: "1x50 0x10"},
	"TrothPushErrors":          {`troth_store_push_errors_total{store="git"}`: "0+1x60"},
	"TrothPushesSlow":          {`troth_store_push_duration_seconds_bucket{store="git", le="10"}`: "0x60"},
	"TrothDestinationNotReady": {`troth_destination_ready{destination="edge"}`: "0x60"},
	"TrothWorkerSilent":        {`troth_worker_connected{destination="edge"}`: "0x60", `troth_worker_lag_seconds{destination="edge"}`: "0+60x60"},
	"TrothWorkerIncompatible":  {`troth_worker_connected{destination="edge"}`: "0x60", `troth_worker_compatible{destination="edge"}`: "0x60"},
	"TrothWorkerLagging":       {`troth_worker_lag_seconds{destination="edge"}`: "0+60x60"},
}

// ruleTest is one of promtool's, in which only this alert ever fires, or none.
func ruleTest(alert string) string {
	series := maps.Clone(calm)
	maps.Copy(series, troubles[alert])
	var text strings.Builder
	fmt.Fprintf(&text, "- name: %q\n  interval: 1m\n  input_series:\n", alert)
	for _, name := range slices.Sorted(maps.Keys(series)) {
		fmt.Fprintf(&text, "  - {series: %q, values: %q}\n", name, series[name])
	}
	var firing string
	if alert != "" {
		firing = fmt.Sprintf(`{labels: '{alertname="%s"}', value: 1}`, alert)
	}
	fmt.Fprintf(&text, `  promql_expr_test: [{eval_time: 60m, exp_samples: [%s], expr: 'count by (alertname) (max_over_time(ALERTS{alertstate="firing"}[1h]))'}]`+"\n", firing)
	return text.String()
}

var _ = Describe("the monitoring manifests", func() {
	It("build", func() {
		built, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(filesys.MakeFsOnDisk(), monitoring)
		Expect(err).NotTo(HaveOccurred())
		Expect(built.Resources()).To(HaveLen(3))
	})

	It("have queries that Prometheus accepts", func(ctx SpecContext) {
		rules, _ := shippedRules()
		queries, err := json.Marshal(dashboardQueries())
		Expect(err).NotTo(HaveOccurred())
		promtool(ctx, map[string]string{"rules": string(rules), "panels": `{"groups": [{"name": "panels", "rules": ` + string(queries) + "}]}"}, "check", "rules", "rules", "panels")
	})

	It("have alerts that each fire on their own trouble alone, and are documented", func(ctx SpecContext) {
		file, rules := shippedRules()
		tests := []string{"rule_files: [rules]\ntests:\n", ruleTest("")}
		for _, one := range rules {
			tests = append(tests, ruleTest(one.Alert))
			Expect(string(contentOf("../../docs/operating.md"))).To(ContainSubstring("`" + one.Alert + "`"))
		}
		promtool(ctx, map[string]string{"rules": string(file), "tests": strings.Join(tests, "")}, "test", "rules", "tests")
	})
})
