package install

import (
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// rolloutPending says what is left before a current replica leads, with the cause if one is known.
func rolloutPending(deployment *appsv1.Deployment, pods []corev1.Pod, lease *coordinationv1.Lease) string {
	const starting = "the manager to start"
	status, wanted := deployment.Status, ptr.Deref(deployment.Spec.Replicas, 1)
	if status.ObservedGeneration < deployment.Generation {
		return starting
	}
	if status.UpdatedReplicas != wanted || status.Replicas != wanted || status.AvailableReplicas != wanted {
		if cause := rolloutCause(deployment, pods); cause != "" {
			return starting + ": " + cause
		}
		return starting
	}
	for _, pod := range pods {
		// A holder's identity starts with its host name, which is its pod's.
		if pod.DeletionTimestamp == nil && strings.HasPrefix(ptr.Deref(lease.Spec.HolderIdentity, ""), pod.Name+"_") {
			return ""
		}
	}
	return "the manager to take the lead"
}

func rolloutCause(deployment *appsv1.Deployment, pods []corev1.Pod) string {
	for _, condition := range deployment.Status.Conditions {
		if condition.Type == appsv1.DeploymentReplicaFailure {
			return condition.Message
		}
	}
	for _, pod := range pods {
		for _, condition := range pod.Status.Conditions {
			if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
				return condition.Message
			}
		}
		for _, container := range pod.Status.ContainerStatuses {
			if end := container.LastTerminationState.Terminated; end != nil && !container.Ready {
				return fmt.Sprintf("it exited with code %d: %s", end.ExitCode, strings.TrimSpace(end.Message))
			}
			if waiting := container.State.Waiting; waiting != nil && waiting.Message != "" {
				return waiting.Message
			}
		}
	}
	return ""
}
