package settings_test

import (
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/yaml"

	"github.com/troth-platform/troth/lib/settings"
)

const everything = `# Every setting.
numberOfJobsToKeep: 2
reconciliationInterval: &often 10s
stateStoreReconciliationInterval: *often
resourceBindingVersionStrategy: pinned
featureFlags: {dryRun: true}
workflows:
  reconcileAfterFailure: false
  defaultContainerSecurityContext: {runAsUser: 7}
  defaultImagePullPolicy: Never
  defaultExecutionMode: Warm
  defaultContainerResources:
    limits: {cpu: 1}
  jobOptions: {defaultBackoffLimit: 0, podTTLSecondsAfterFinished: 60, maxStarting: 3}
selectiveCache: true
controllerLeaderElection: {leaseDuration: 1m, renewDeadline: 30s, retryPeriod: 5s}
logging: {level: debug, structured: false}
telemetry:
  endpoint: collector:4318
  protocol: http
  insecure: true
  headers: {X-Tenant: 12}
  traces: {enabled: false}
`

func seconds(count time.Duration) settings.Duration {
	return settings.Duration{Duration: count * time.Second}
}

var _ = DescribeTable("every setting is read from a file",
	func(save func(string) string) {
		Expect(settings.Parse([]byte(save(everything)))).To(Equal(settings.Settings{
			JobsKept: 2, Interval: seconds(10), StoreInterval: seconds(10), BindingStrategy: settings.Pinned, Features: settings.Features{DryRun: true},
			Workflows: settings.Workflows{
				SecurityContext: &corev1.SecurityContext{RunAsUser: new(int64(7))}, ImagePullPolicy: corev1.PullNever, ExecutionMode: "Warm",
				Resources: &corev1.ResourceRequirements{Limits: corev1.ResourceList{"cpu": resource.MustParse("1")}},
				Jobs:      settings.Jobs{BackoffLimit: new(int32(0)), PodTTLSeconds: 60, MaxStarting: 3},
			},
			SelectiveCache: true,
			LeaderElection: settings.LeaderElection{LeaseDuration: seconds(60), RenewDeadline: seconds(30), RetryPeriod: seconds(5)},
			Logging:        settings.Logging{Level: "debug"},
			Telemetry: &settings.Telemetry{
				Endpoint: "collector:4318", Protocol: "http", Insecure: true, Headers: map[string]string{"X-Tenant": "12"}, Traces: settings.Signal{Enabled: new(false)},
			},
		}))
	},
	Entry("that is clean", func(text string) string { return text }),
	Entry("with CRLF", func(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") }),
	Entry("with a BOM", func(text string) string { return "\ufeff" + text }),
	Entry("with a BOM and empty documents", func(text string) string { return "\ufeff---\r\n# Nothing.\n---\n" + text + "---\n" }),
	Entry("with unknown and obsolete settings", func(text string) string {
		return strings.Replace(text, "dryRun: true", "dryRun: true, promiseUpgrade: true", 1) + "git: {minimumFetchInterval: 0s}\nlater: [1]\n"
	}),
	Entry("in JSON", func(text string) string {
		encoded, err := yaml.YAMLToJSON([]byte(text))
		Expect(err).NotTo(HaveOccurred())
		return string(encoded)
	}),
)

var _ = DescribeTable("the defaults stand for",
	func(text string) {
		Expect(settings.Parse([]byte(text))).To(Equal(settings.Settings{
			JobsKept: 5, Interval: seconds(36000), StoreInterval: seconds(36000),
			Workflows:      settings.Workflows{ReconcileAfterFailure: true, Jobs: settings.Jobs{MaxStarting: 20}},
			LeaderElection: settings.LeaderElection{LeaseDuration: seconds(15), RenewDeadline: seconds(10), RetryPeriod: seconds(2)},
			Logging:        settings.Logging{Level: "info", Structured: true},
		}))
	},
	Entry("an empty file", ""),
	Entry("comments alone", "# numberOfJobsToKeep: 1\n"),
	Entry("empty values", "workflows:\nlogging: {}\ntelemetry:\nreconciliationInterval:\nstateStoreReconciliationInterval: ''\n"),
	Entry("values that are too low", "{numberOfJobsToKeep: 0, reconciliationInterval: 0s}"),
)

var _ = DescribeTable("repair is turned off by",
	func(zero string) {
		Expect(settings.Parse([]byte("stateStoreReconciliationInterval: " + zero))).To(HaveField("StoreInterval", BeZero()))
	},
	Entry(nil, "0"), Entry(nil, `"0"`), Entry(nil, "0s"),
)

var _ = DescribeTable("a bad file is refused, with the setting's name",
	func(text, cause string) {
		Expect(settings.Parse([]byte(text))).Error().To(MatchError(ContainSubstring(cause)))
	},
	Entry(nil, "workflows: {jobOptions: {maxStarting: 0}}", "maxStarting"),
	Entry(nil, "workflows: {defaultExecutionMode: warm}", "defaultExecutionMode"),
	Entry(nil, "reconciliationInterval: 1d", "reconciliationInterval"),
	Entry(nil, "controllerLeaderElection: {retryPeriod: 5}", "controllerLeaderElection.retryPeriod"),
	Entry(nil, "controllerLeaderElection: {leaseDuration: 5s}", "leaseDuration (5s) > renewDeadline (10s)"),
	Entry(nil, "controllerLeaderElection: {retryPeriod: 9s}", "retryPeriod (9s)"),
	Entry(nil, "numberOfJobsToKeep: many", "numberOfJobsToKeep"),
	Entry(nil, "workflows: {defaultImagePullPolicy: always}", "workflows.defaultImagePullPolicy"),
	Entry(nil, "workflows: {jobOptions: {defaultBackoffLimit: -1}}", "defaultBackoffLimit"),
	Entry(nil, "selectiveCache: true\n---\nlogging: {}", "several documents"),
	Entry(nil, "logging:\n\tlevel: info", "line 2"),
)
