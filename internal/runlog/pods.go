package runlog

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/internal/request"
	"github.com/troth-platform/troth/pipelines"
	"github.com/troth-platform/troth/pipelines/container/warm"
)

const (
	// maxWarmSearches bounds the runs that are tried for one pipeline, since each try reads its pool's logs.
	maxWarmSearches = 5
	// clockSlack allows for a node whose clock differs from the manager's.
	clockSlack = 2 * time.Minute
	// usualRun is how far before its end a warm run's start is looked for first. A status has only the end.
	usualRun = 5 * time.Minute
)

// pods reads a run from its Job's pods, or else from the pipeline's pool.
func (r *reader) pods(ctx context.Context, s *request.Subject, pipeline api.PipelineStatus, candidates []string) (found bool, _ error) {
	record := s.Status.Troth.Workflow
	listed, err := r.client.Pods.Pods(record.Namespace).List(ctx, metav1.ListOptions{LabelSelector: selectorOf(candidates).String()})
	if err != nil {
		return false, err
	}
	slices.SortFunc(listed.Items, func(a, b corev1.Pod) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	for i, id := range candidates {
		own := slices.DeleteFunc(slices.Clone(listed.Items), func(pod corev1.Pod) bool { return pod.Labels[api.RunLabel] != id })
		if len(own) > 0 && own[0].Labels[api.PipelineNameLabel] == pipeline.Name {
			return r.job(ctx, own, Origin{Pipeline: pipeline.Name, Run: id})
		}
		if len(own) > 0 || i >= maxWarmSearches {
			continue
		}
		if found, err = r.warm(ctx, pipeline, pipelines.Ref{ID: id, Owner: s.Owner(), Namespace: record.Namespace}); found || err != nil {
			return found && (r.Container == "" || r.wrote), err
		}
	}
	return false, nil
}

// warm reads what is new of a run in its pool's logs, and as little of other runs as it can.
func (r *reader) warm(ctx context.Context, pipeline api.PipelineStatus, ref pipelines.Ref) (found bool, _ error) {
	search, changed := r.searches[ref.ID], pipeline.LastTransitionTime
	if search == nil {
		search = &warm.LogSearch{Pipeline: pipeline.Name}
		r.searches[ref.ID] = search
		if changed != nil && pipeline.Phase == api.PipelineRunning {
			search.Since = changed.Add(-clockSlack)
		} else if changed != nil {
			search.Until = changed.Add(clockSlack)
			if err := search.Narrow(ctx, r.client.Pods, ref, changed.Add(-usualRun)); err != nil {
				return false, err
			}
		}
	}
	return search.Logs(ctx, r.client.Pods, ref, func(pod, container string) io.Writer {
		key := ref.ID + "/" + pod + "/" + container
		// The search repeats nothing.
		return &tail{reader: r, key: key, read: r.sent[key], origin: Origin{pipeline.Name, ref.ID, container}}
	})
}

// job reads each pod's containers in their order. A follower stays with one until it ends.
func (r *reader) job(ctx context.Context, pods []corev1.Pod, origin Origin) (found bool, _ error) {
	for _, pod := range pods {
		for i, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
			// The kubelet gives the log of the last try while a container waits for its next.
			try, ended := status.ContainerID, status.State.Running == nil
			if last := status.LastTerminationState.Terminated; status.State.Waiting != nil {
				if last == nil {
					continue
				}
				try = last.ContainerID
			}
			// Troth's own container comes last, and is of interest only when it is in trouble.
			quiet := i >= len(pod.Status.InitContainerStatuses) && status.State.Terminated != nil && status.State.Terminated.ExitCode == 0
			if r.Container != status.Name && (r.Container != "" || quiet) {
				continue
			}
			key := pod.Name + "/" + status.Name + "/" + try
			if found = true; r.ended[key] {
				continue
			}
			origin.Container = status.Name
			stream, err := r.client.Pods.Pods(pod.Namespace).GetLogs(pod.Name, &corev1.PodLogOptions{Container: status.Name, Follow: r.Follow}).Stream(ctx)
			if apierrors.IsNotFound(err) {
				// The pod has just gone.
				break
			} else if err != nil {
				return r.wrote, err
			}
			_, err = io.Copy(&tail{reader: r, key: key, origin: origin}, stream)
			if err = cmp.Or(err, stream.Close()); err != nil {
				return true, fmt.Errorf("reading the log of container %s of pod %s/%s: %w", status.Name, pod.Namespace, pod.Name, err)
			}
			r.ended[key] = ended
		}
	}
	return found, nil
}
