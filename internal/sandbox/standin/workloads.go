package standin

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	simulated        = "Simulated"
	simulatedMessage = "Pods are simulated in the sandbox: no container is running"
)

// simulation gives an object of one kind the status that it would have in a healthy cluster.
// Times are the object's creation time, so that the status depends on nothing but the object.
type simulation struct {
	empty func() client.Object
	apply func(client.Object)
}

var simulations = map[schema.GroupKind]simulation{
	{Group: appsv1.GroupName, Kind: "Deployment"}:            simulate(deployment),
	{Group: appsv1.GroupName, Kind: "StatefulSet"}:           simulate(statefulSet),
	{Group: appsv1.GroupName, Kind: "DaemonSet"}:             simulate(daemonSet),
	{Group: appsv1.GroupName, Kind: "ReplicaSet"}:            simulate(replicaSet),
	{Group: batchv1.GroupName, Kind: "Job"}:                  simulate(job),
	{Group: policyv1.GroupName, Kind: "PodDisruptionBudget"}: simulate(disruptionBudget),
	{Kind: "PersistentVolumeClaim"}:                          simulate(volumeClaim),
	podKind:                                                  simulate(pod),
}

func simulate[T any, P interface {
	*T
	client.Object
}](apply func(P)) simulation {
	return simulation{
		empty: func() client.Object { return P(new(T)) },
		apply: func(obj client.Object) { apply(obj.(P)) },
	}
}

// Simulate gives the status that an object would have in a sandbox, or nil if it would have none.
func Simulate(object *unstructured.Unstructured) map[string]any {
	simulation, ok := simulations[object.GroupVersionKind().GroupKind()]
	if !ok {
		return nil
	}
	typed := simulation.empty()
	if runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, typed) != nil {
		return nil
	}
	simulation.apply(typed)
	fields, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	status, _ := fields["status"].(map[string]any)
	return status
}

func (s *standIn) markRunning(ctx context.Context, item key) error {
	simulation, ok := simulations[item.kind]
	if !ok {
		return nil
	}
	obj := simulation.empty()
	if err := s.client.Get(ctx, client.ObjectKey{Namespace: item.namespace, Name: item.name}, obj); err != nil {
		return client.IgnoreNotFound(err)
	}
	before := obj.DeepCopyObject()
	simulation.apply(obj)
	if equality.Semantic.DeepEqual(before, obj) {
		return nil
	}
	return client.IgnoreNotFound(s.client.Status().Update(ctx, obj))
}

func deployment(d *appsv1.Deployment) {
	replicas := ptr.Deref(d.Spec.Replicas, 1)
	condition := func(kind appsv1.DeploymentConditionType, reason string) appsv1.DeploymentCondition {
		return appsv1.DeploymentCondition{
			Type: kind, Status: corev1.ConditionTrue, Reason: reason, Message: simulatedMessage,
			LastUpdateTime: d.CreationTimestamp, LastTransitionTime: d.CreationTimestamp,
		}
	}
	d.Status = appsv1.DeploymentStatus{
		ObservedGeneration: d.Generation,
		Replicas:           replicas, UpdatedReplicas: replicas, ReadyReplicas: replicas, AvailableReplicas: replicas,
		Conditions: []appsv1.DeploymentCondition{
			condition(appsv1.DeploymentAvailable, "MinimumReplicasAvailable"),
			condition(appsv1.DeploymentProgressing, "NewReplicaSetAvailable"),
		},
	}
}

func statefulSet(s *appsv1.StatefulSet) {
	replicas := ptr.Deref(s.Spec.Replicas, 1)
	revision := fmt.Sprintf("%s-%d", s.Name, s.Generation)
	s.Status = appsv1.StatefulSetStatus{
		ObservedGeneration: s.Generation,
		Replicas:           replicas, CurrentReplicas: replicas, UpdatedReplicas: replicas, ReadyReplicas: replicas, AvailableReplicas: replicas,
		CurrentRevision: revision, UpdateRevision: revision,
		Conditions: []appsv1.StatefulSetCondition{{
			Type: simulated, Status: corev1.ConditionTrue, Reason: simulated, Message: simulatedMessage, LastTransitionTime: s.CreationTimestamp,
		}},
	}
}

func daemonSet(d *appsv1.DaemonSet) {
	const nodes = 1
	d.Status = appsv1.DaemonSetStatus{
		ObservedGeneration:     d.Generation,
		DesiredNumberScheduled: nodes, CurrentNumberScheduled: nodes, UpdatedNumberScheduled: nodes, NumberReady: nodes, NumberAvailable: nodes,
		Conditions: []appsv1.DaemonSetCondition{{
			Type: simulated, Status: corev1.ConditionTrue, Reason: simulated, Message: simulatedMessage, LastTransitionTime: d.CreationTimestamp,
		}},
	}
}

func replicaSet(r *appsv1.ReplicaSet) {
	replicas := ptr.Deref(r.Spec.Replicas, 1)
	r.Status = appsv1.ReplicaSetStatus{
		ObservedGeneration: r.Generation,
		Replicas:           replicas, FullyLabeledReplicas: replicas, ReadyReplicas: replicas, AvailableReplicas: replicas,
		Conditions: []appsv1.ReplicaSetCondition{{
			Type: simulated, Status: corev1.ConditionTrue, Reason: simulated, Message: simulatedMessage, LastTransitionTime: r.CreationTimestamp,
		}},
	}
}

func job(j *batchv1.Job) {
	finished := slices.ContainsFunc(j.Status.Conditions, func(each batchv1.JobCondition) bool {
		return each.Status == corev1.ConditionTrue && (each.Type == batchv1.JobComplete || each.Type == batchv1.JobFailed)
	})
	if finished || ptr.Deref(j.Spec.Suspend, false) {
		return
	}
	started := ptr.Deref(j.Status.StartTime, j.CreationTimestamp)
	j.Status = batchv1.JobStatus{StartTime: &started, CompletionTime: &started, Succeeded: ptr.Deref(j.Spec.Completions, 1)}
	// The server accepts Complete only beside SuccessCriteriaMet.
	for _, kind := range []batchv1.JobConditionType{batchv1.JobSuccessCriteriaMet, batchv1.JobComplete} {
		j.Status.Conditions = append(j.Status.Conditions, batchv1.JobCondition{
			Type: kind, Status: corev1.ConditionTrue, Reason: batchv1.JobReasonCompletionsReached, Message: simulatedMessage,
			LastProbeTime: started, LastTransitionTime: started,
		})
	}
}

func pod(p *corev1.Pod) {
	if p.Status.Phase == corev1.PodSucceeded || p.Status.Phase == corev1.PodFailed {
		return
	}
	p.Status.Phase, p.Status.Message, p.Status.StartTime = corev1.PodRunning, simulatedMessage, new(p.CreationTimestamp)
	p.Status.ObservedGeneration = p.Generation
	p.Status.Conditions, p.Status.ContainerStatuses = nil, nil
	for _, kind := range []corev1.PodConditionType{corev1.PodScheduled, corev1.PodInitialized, corev1.ContainersReady, corev1.PodReady} {
		p.Status.Conditions = append(p.Status.Conditions, corev1.PodCondition{
			Type: kind, Status: corev1.ConditionTrue, LastTransitionTime: p.CreationTimestamp,
		})
	}
	for _, container := range p.Spec.Containers {
		p.Status.ContainerStatuses = append(p.Status.ContainerStatuses, corev1.ContainerStatus{
			Name: container.Name, Image: container.Image, Ready: true, Started: new(true),
			State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: p.CreationTimestamp}},
		})
	}
}

func disruptionBudget(b *policyv1.PodDisruptionBudget) {
	b.Status.ObservedGeneration = b.Generation
	meta.SetStatusCondition(&b.Status.Conditions, metav1.Condition{
		Type: simulated, Status: metav1.ConditionTrue, Reason: simulated, Message: simulatedMessage,
		ObservedGeneration: b.Generation, LastTransitionTime: b.CreationTimestamp,
	})
}

func volumeClaim(c *corev1.PersistentVolumeClaim) {
	c.Status = corev1.PersistentVolumeClaimStatus{
		Phase: corev1.ClaimBound, AccessModes: c.Spec.AccessModes, Capacity: c.Spec.Resources.Requests,
		Conditions: []corev1.PersistentVolumeClaimCondition{{
			Type: simulated, Status: corev1.ConditionTrue, Reason: simulated, Message: simulatedMessage, LastTransitionTime: c.CreationTimestamp,
		}},
	}
}
