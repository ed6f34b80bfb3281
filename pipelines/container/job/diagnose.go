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
)

// podName varies with each attempt to create a pod, and would make the cause vary too.
var podName = regexp.MustCompile(`^Error creating: (pods "[^"]*" is )?`)

type observed struct {
	job *batchv1.Job
	// pod is the Job's newest.
	pod *corev1.Pod
	// warnings are about pod, or about job if it has none.
	warnings []corev1.Event
	lastExit string
	address  string

	now, listeningSince time.Time
}

func diagnose(seen observed) pipelines.State {
	exit := seen.lastExit
	live := seen.pod != nil && seen.pod.DeletionTimestamp == nil
	if live {
		exit = cmp.Or(exitCause(seen.pod), exit)
	}
	switch {
	case seen.job.Annotations[stoppedAnnotation] != "":
		return pipelines.State{Phase: pipelines.Failed, Cause: cmp.Or(exit, "the run was stopped")}
	case holds(seen.job, batchv1.JobFailed), holds(seen.job, batchv1.JobFailureTarget):
		return pipelines.State{Phase: pipelines.Failed, Cause: exit}
	case holds(seen.job, batchv1.JobComplete):
		return pipelines.State{Phase: pipelines.Failed, Cause: fmt.Sprintf("Job %s ended without uploading a result", seen.job.Name)}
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
		case waiting != nil && !slices.Contains([]string{"", "PodInitializing", "ContainerCreating", "CrashLoopBackOff"}, waiting.Reason):
			return active(container.StartCause(status.Name, cmp.Or(waiting.Message, waiting.Reason)))
		case running != nil && status.Name == uploadContainer:
			since := slices.MaxFunc([]time.Time{running.StartedAt.Time, seen.listeningSince}, time.Time.Compare)
			return after(since.Add(uploadPatience).Sub(seen.now), fmt.Sprintf(
				"its containers have finished, but their result has not reached the manager at %s; if namespace %s denies egress by NetworkPolicy, allow it to the manager (config/network-policy)",
				seen.address, seen.pod.Namespace))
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

func holds(job *batchv1.Job, condition batchv1.JobConditionType) bool {
	return slices.ContainsFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool {
		return c.Type == condition && c.Status == corev1.ConditionTrue
	})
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
