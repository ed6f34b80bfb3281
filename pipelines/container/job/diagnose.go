package job

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/troth-platform/troth/pipelines"
	"github.com/troth-platform/troth/pipelines/container"
)

const (
	// uploadPatience is how long an upload may take before the owner is told of it.
	uploadPatience = 30 * time.Second
	// warningPatience lets a pod outlast a passing shortage or a slow cache before it counts as troubled.
	warningPatience = 10 * time.Second
	// podLag is how far the watch on pods may be behind that on Jobs.
	podLag = 5 * time.Second
	// endingPatience is how long a pod may outlast its grace period before its node counts as lost.
	endingPatience = time.Minute
	// toleratedDisruptions is how many pods a pipeline may lose in an hour before the owner is told. It may be their cause.
	toleratedDisruptions = 2
)

// preparing are the reasons for which a container waits while all is well.
var preparing = []string{"", "PodInitializing", "ContainerCreating"}

// podName varies with each attempt to create a pod, and would make the cause vary too.
var podName = regexp.MustCompile(`^Error creating: (pods "[^"]*" is )?`)

type observed struct {
	job *batchv1.Job
	// pod is the Job's newest.
	pod *corev1.Pod
	// warnings are about pod, or about job if it has none.
	warnings []corev1.Event
	// last is remembered from pods that may have gone.
	last     ending
	endpoint Endpoint
	// disruptions counts the pods that this run has lost, and those that it replaced.
	disruptions int

	now, listeningSince time.Time
}

// ending is why a container or a pod stopped short.
type ending struct {
	cause string
	// disrupted is true if the cluster took the pod away, as a drain or a preemption does.
	disrupted bool
}

// endingOf is zero for a pod that has not stopped short.
func endingOf(pod *corev1.Pod) ending {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.DisruptionTarget && condition.Status == corev1.ConditionTrue {
			return ending{cause: "its pod was disrupted (" + condition.Reason + ")", disrupted: true}
		}
	}
	// A container that is killed with its pod did not fail.
	if pod.DeletionTimestamp != nil {
		return ending{}
	}
	return ending{cause: exitCause(pod)}
}

func diagnose(seen observed) pipelines.State {
	state := diagnoseJob(seen)
	if state.Phase == pipelines.Active && state.Cause == "" && seen.disruptions > toleratedDisruptions {
		state.Cause = "its pods keep being evicted or preempted; if it fills its node's memory or disk, set its resources"
	}
	return state
}

func diagnoseJob(seen observed) pipelines.State {
	last := seen.last
	if seen.pod != nil {
		last = cmp.Or(endingOf(seen.pod), last)
	}
	var exit string
	if !last.disrupted {
		exit = last.cause
	}
	live := seen.pod != nil && seen.pod.DeletionTimestamp == nil && !endingOf(seen.pod).disrupted
	failure, known := gaveUp(seen.job), seen.job.Annotations[endpointAnnotation]
	switch {
	// The status that gave this run up was not saved.
	case seen.job.Annotations[stoppedAnnotation] != "":
		return pipelines.State{Phase: pipelines.Interrupted, Cause: "the run was stopped"}
	// With a podFailurePolicy, Kubernetes has left disruptions out of its count already.
	case failure != nil && last.disrupted && seen.job.Spec.PodFailurePolicy == nil:
		return pipelines.State{Phase: pipelines.Interrupted, Cause: last.cause}
	case failure != nil && live && exit == "" && seen.now.Before(failure.LastTransitionTime.Add(podLag)):
		return pipelines.State{Phase: pipelines.Active, RecheckAfter: podLag}
	case failure != nil:
		return pipelines.State{Phase: pipelines.Failed, Cause: exit}
	case holds(seen.job, batchv1.JobComplete) != nil:
		return pipelines.State{Phase: pipelines.Failed, Cause: fmt.Sprintf("Job %s ended without uploading a result", seen.job.Name)}
	case known != "" && !slices.Contains(seen.endpoint.marks(), known):
		return pipelines.State{Phase: pipelines.Interrupted, Cause: "the manager's address or CA has changed, so its pod could not upload"}
	// With a podFailurePolicy, Kubernetes replaces no pod before it has ended, which a lost node never reports.
	case seen.job.Spec.PodFailurePolicy != nil && seen.pod != nil && seen.pod.DeletionTimestamp != nil && !ended(seen.pod):
		if left := seen.pod.DeletionTimestamp.Add(endingPatience).Sub(seen.now); left > 0 {
			return pipelines.State{Phase: pipelines.Active, Cause: exit, RecheckAfter: left}
		}
		return pipelines.State{Phase: pipelines.Interrupted, Cause: "its pod's node does not answer"}
	case seen.pod == nil && exit == "":
		if warning := newest(seen.warnings); warning != "" {
			return active("its pod cannot be created: " + podName.ReplaceAllString(warning, ""))
		}
	case live:
		// A container that has since succeeded is no longer trouble.
		return cmp.Or(diagnosePod(seen), active(exitCause(seen.pod)))
	}
	return active(exit)
}

// diagnosePod gives the zero State if nothing keeps the pod from running or uploading.
func diagnosePod(seen observed) pipelines.State {
	started := false
	for _, status := range statuses(seen.pod) {
		waiting, running := status.State.Waiting, status.State.Running
		started = started || waiting == nil || status.RestartCount > 0
		switch {
		case waiting != nil && (waiting.Reason == "ErrImagePull" || waiting.Reason == "ImagePullBackOff"):
			// The kubelet alternates between the two, and only events keep the registry's answer.
			why := cmp.Or(newest(seen.warnings), fmt.Sprintf("image %q cannot be pulled", status.Image))
			return active(container.StartCause(status.Name, why))
		case waiting != nil && !slices.Contains(preparing, waiting.Reason) && waiting.Reason != "CrashLoopBackOff":
			return active(container.StartCause(status.Name, cmp.Or(waiting.Message, waiting.Reason)))
		case running != nil && status.Name == uploadContainer:
			since := slices.MaxFunc([]time.Time{running.StartedAt.Time, seen.listeningSince}, time.Time.Compare)
			return after(since.Add(uploadPatience).Sub(seen.now), fmt.Sprintf(
				"its containers have finished, but their result has not reached the manager at %s; if namespace %s denies egress by NetworkPolicy, allow it to the manager (config/network-policy)",
				seen.endpoint.Address, seen.pod.Namespace))
		}
	}
	why := newest(seen.warnings)
	for _, condition := range seen.pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
			why = condition.Message
		}
	}
	if started || why == "" {
		return pipelines.State{}
	}
	return after(seen.pod.CreationTimestamp.Add(warningPatience).Sub(seen.now), "its pod cannot start: "+why)
}

// Ending says why a pod that is no Job's stopped short, if it did, and whether that is because the cluster took it away.
func Ending(pod *corev1.Pod) (cause string, disrupted bool) {
	end := endingOf(pod)
	return end.cause, end.disrupted
}

// exitCause is about the container that is failing now, not one that has since succeeded.
func exitCause(pod *corev1.Pod) string {
	for _, status := range statuses(pod) {
		if end := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated); end != nil && end.ExitCode != 0 {
			log := end.Message
			if end.Reason == "OOMKilled" {
				log += "\nit ran out of memory; raise its resources.limits.memory"
			}
			return container.ExitCause(status.Name, int(end.ExitCode), log)
		}
	}
	if pod.Status.Phase == corev1.PodFailed && pod.Status.Message != "" {
		return "its pod failed: " + pod.Status.Message
	}
	return ""
}

// blocksStart picks the warnings whose cause shows nowhere else.
func blocksStart(warning *corev1.Event) bool {
	switch warning.Reason {
	case "FailedCreate", "FailedMount", "FailedAttachVolume", "FailedCreatePodSandBox":
		return true
	default:
		return strings.HasPrefix(warning.Message, "Failed to pull image")
	}
}

func newest(warnings []corev1.Event) string {
	if len(warnings) == 0 {
		return ""
	}
	return slices.MaxFunc(warnings, func(a, b corev1.Event) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	}).Message
}

func statuses(pod *corev1.Pod) []corev1.ContainerStatus {
	return slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
}

// holds gives a Job's condition if it is true, and otherwise nil.
func holds(job *batchv1.Job, condition batchv1.JobConditionType) *batchv1.JobCondition {
	for i, c := range job.Status.Conditions {
		if c.Type == condition && c.Status == corev1.ConditionTrue {
			return &job.Status.Conditions[i]
		}
	}
	return nil
}

func gaveUp(job *batchv1.Job) *batchv1.JobCondition {
	return cmp.Or(holds(job, batchv1.JobFailureTarget), holds(job, batchv1.JobFailed))
}

func finished(job *batchv1.Job) bool {
	return gaveUp(job) != nil || holds(job, batchv1.JobComplete) != nil
}

func ended(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

func active(cause string) pipelines.State {
	return pipelines.State{Phase: pipelines.Active, Cause: cause}
}

// after gives cause once no patience is left.
func after(left time.Duration, cause string) pipelines.State {
	if left > 0 {
		return pipelines.State{Phase: pipelines.Active, RecheckAfter: left}
	}
	return active(cause)
}
