package install

import (
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/troth-platform/troth/lib/kube"
)

// startPending is empty once all a Deployment's replicas are current and available. Until then it gives the cause, if one is known.
func startPending(who string, deployment *appsv1.Deployment, pods []corev1.Pod) string {
	status, wanted := deployment.Status, ptr.Deref(deployment.Spec.Replicas, 1)
	switch {
	case status.ObservedGeneration < deployment.Generation:
		return who + " to start"
	case status.UpdatedReplicas != wanted || status.Replicas != wanted || status.AvailableReplicas != wanted:
		return strings.TrimSuffix(who+" to start: "+kube.RolloutCause(deployment, pods), ": ")
	}
	return ""
}

// rolloutPending says what is left before a current replica of the manager leads.
func rolloutPending(deployment *appsv1.Deployment, pods []corev1.Pod, lease *coordinationv1.Lease) string {
	if pending := startPending("the manager", deployment, pods); pending != "" {
		return pending
	}
	for _, pod := range pods {
		// A holder's identity starts with its host name, which is its pod's.
		if pod.DeletionTimestamp == nil && strings.HasPrefix(ptr.Deref(lease.Spec.HolderIdentity, ""), pod.Name+"_") {
			return ""
		}
	}
	return "the manager to take the lead"
}
