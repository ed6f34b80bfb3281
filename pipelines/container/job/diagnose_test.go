package job

import (
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/troth-platform/troth/pipelines"
)

var _ = DescribeTable("what a Job's state means",
	func(jobStatus, podStatus, warning string, age time.Duration, phase pipelines.Phase, cause OmegaMatcher) {
		start := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
		seen := observed{job: &batchv1.Job{}, now: start.Add(age), listeningSince: start}
		if strings.Contains(podStatus, "lastState") {
			seen.last.cause = "an earlier exit"
		}
		Expect(yaml.UnmarshalStrict([]byte(jobStatus), &seen.job.Status)).To(Succeed())
		if podStatus != "" {
			seen.pod = &corev1.Pod{ObjectMeta: metav1.ObjectMeta{CreationTimestamp: metav1.NewTime(start)}}
			Expect(yaml.UnmarshalStrict([]byte(podStatus), &seen.pod.Status)).To(Succeed())
		}
		if warning != "" {
			seen.warnings = []corev1.Event{{Message: warning}}
		}
		Expect(diagnose(seen)).To(And(HaveField("Phase", phase), HaveField("Cause", cause)))
	},
	Entry("no pod yet", "", "", "", time.Hour, pipelines.Active, BeEmpty()),
	Entry("a long run", "", "initContainerStatuses: [{name: a, state: {running: {}}}]", "MountVolume failed once", time.Hour, pipelines.Active, BeEmpty()),
	Entry("a container in back-off", "",
		"initContainerStatuses: [{name: a, restartCount: 1, state: {waiting: {reason: CrashLoopBackOff}}, lastState: {terminated: {exitCode: 2, message: boom}}}]", "",
		time.Second, pipelines.Active, Equal(`container "a" exited with code 2: boom`)),
	Entry("a container that succeeded on its second try", "",
		"initContainerStatuses: [{name: a, state: {terminated: {exitCode: 0}}, lastState: {terminated: {exitCode: 2}}}]", "", time.Second, pipelines.Active, BeEmpty()),
	Entry("a container out of memory", `conditions: [{type: Failed, status: "True"}]`,
		"initContainerStatuses: [{name: a, state: {terminated: {exitCode: 137, reason: OOMKilled}}}]", "", time.Second, pipelines.Failed, ContainSubstring("resources.limits.memory")),
	Entry("an evicted pod", `conditions: [{type: Failed, status: "True"}]`, "{phase: Failed, message: low on disk}", "", time.Second, pipelines.Failed, ContainSubstring("low on disk")),
	Entry("an image that cannot be pulled", "", "initContainerStatuses: [{name: a, image: i, state: {waiting: {reason: ImagePullBackOff}}}]",
		`Failed to pull image "i": not found`, time.Second, pipelines.Active, Equal(`container "a" cannot start: Failed to pull image "i": not found`)),
	Entry("a missing Secret in the environment", "", `initContainerStatuses: [{name: a, state: {waiting: {reason: CreateContainerConfigError, message: 'secret "s" not found'}}}]`,
		"", time.Second, pipelines.Active, ContainSubstring(`secret "s" not found`)),
	Entry("a missing Secret in a volume", "", "initContainerStatuses: [{name: a, state: {waiting: {reason: PodInitializing}}}]",
		`secret "s" not found`, time.Minute, pipelines.Active, Equal(`its pod cannot start: secret "s" not found`)),
	Entry("no node, for a moment", "", `conditions: [{type: PodScheduled, status: "False", message: no room}]`, "", time.Second, pipelines.Active, BeEmpty()),
	Entry("no node, for long", "", `conditions: [{type: PodScheduled, status: "False", message: no room}]`, "", time.Minute, pipelines.Active, ContainSubstring("no room")),
	Entry("an upload under way", "", "containerStatuses: [{name: troth-upload, state: {running: {}}}]", "", time.Second, pipelines.Active, BeEmpty()),
	Entry("an upload that does not arrive", "", "containerStatuses: [{name: troth-upload, state: {running: {}}}]", "", time.Minute, pipelines.Active, ContainSubstring("NetworkPolicy")),
	Entry("a Job that ends with no upload", `conditions: [{type: Complete, status: "True"}]`, "", "", time.Second, pipelines.Failed, ContainSubstring("without uploading")),
)

var _ = DescribeTable("whose fault a Job's end is",
	func(job, pod string, last ending, phase pipelines.Phase, cause OmegaMatcher) {
		now := time.Date(2030, 1, 1, 0, 0, 1, 0, time.UTC)
		endpoint := Endpoint{Address: "10.0.0.1:9443", Roots: [][]byte{[]byte("new"), []byte("old")}}
		seen := observed{job: &batchv1.Job{}, last: last, endpoint: endpoint, now: now, listeningSince: now}
		marks := strings.NewReplacer("RETIRED", endpoint.marks()[1], "MOVED", Endpoint{Address: "10.0.0.2:9443", Roots: endpoint.Roots}.marks()[0])
		Expect(yaml.UnmarshalStrict([]byte(marks.Replace(job)), seen.job)).To(Succeed())
		if pod != "" {
			Expect(yaml.UnmarshalStrict([]byte(pod), &seen.pod)).To(Succeed())
		}
		Expect(diagnose(seen)).To(And(HaveField("Phase", phase), HaveField("Cause", cause)))
	},
	Entry("a drain, with retries left", "{}", drainedPod, ending{}, pipelines.Active, BeEmpty()),
	Entry("a drain that uses up the retries", failedJob, drainedPod, ending{}, pipelines.Interrupted, ContainSubstring("EvictionByEvictionAPI")),
	Entry("the same, once the pod has gone", failedJob, "", ending{cause: "drained", disrupted: true}, pipelines.Interrupted, Equal("drained")),
	Entry("a drain after a container's failure", failedJob, drainedPod, ending{cause: "boom"}, pipelines.Interrupted, ContainSubstring("disrupted")),
	Entry("a container's failure after a drain", failedJob, "status: {initContainerStatuses: [{name: a, state: {terminated: {exitCode: 2}}}]}",
		ending{cause: "drained", disrupted: true}, pipelines.Failed, ContainSubstring("exited with code 2")),
	Entry("a failure that Kubernetes counted without the drain", "spec: {podFailurePolicy: {rules: []}}\n"+failedJob, drainedPod, ending{}, pipelines.Failed, BeEmpty()),
	Entry("a failure of which the pod shows nothing yet", failedJob, "status: {phase: Running}", ending{}, pipelines.Active, BeEmpty()),
	Entry("a failure of which the pod never shows anything", strings.Replace(failedJob, "2030", "2029", 1), "status: {phase: Running}", ending{}, pipelines.Failed, BeEmpty()),
	Entry("a pod that is ending", "spec: {podFailurePolicy: {rules: []}}", `metadata: {deletionTimestamp: "2030-01-01T00:00:00Z"}`, ending{}, pipelines.Active, BeEmpty()),
	Entry("a pod on a lost node", "spec: {podFailurePolicy: {rules: []}}", `metadata: {deletionTimestamp: "2029-12-31T23:58:00Z"}`, ending{}, pipelines.Interrupted, ContainSubstring("node")),
	Entry("the same, where Kubernetes replaces it", "{}", `metadata: {deletionTimestamp: "2029-12-31T23:58:00Z"}`, ending{}, pipelines.Active, BeEmpty()),
	Entry("a Job that Troth stopped", `metadata: {annotations: {troth.dev/stopped: "true"}}`, "", ending{}, pipelines.Interrupted, ContainSubstring("stopped")),
	Entry("a Job that knows a CA which is still trusted", `metadata: {annotations: {troth.dev/endpoint: "RETIRED"}}`, "", ending{}, pipelines.Active, BeEmpty()),
	Entry("a Job that knows another address", `metadata: {annotations: {troth.dev/endpoint: "MOVED"}}`, "", ending{}, pipelines.Interrupted, ContainSubstring("could not upload")),
)

const (
	failedJob  = `status: {conditions: [{type: FailureTarget, status: "True", lastTransitionTime: "2030-01-01T00:00:00Z"}]}`
	drainedPod = `status:
  conditions: [{type: DisruptionTarget, status: "True", reason: EvictionByEvictionAPI}]
  initContainerStatuses: [{name: a, state: {terminated: {exitCode: 143}}}]`
)
