package warm

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/pipelines"
)

// Logs writes what a warm run's containers have logged, as far as its pods are kept, and reports whether there was any.
// Every container that has ended has logged that. It needs the rights to list pods and get their logs in the run's namespace.
func Logs(ctx context.Context, core coreclient.PodsGetter, ref pipelines.Ref, to io.Writer) (found bool, _ error) {
	return LogSearch{}.Logs(ctx, core, ref, func(string, string) io.Writer { return to })
}

// LogSearch narrows where a run's lines are looked for, since a pool's logs hold those of all its runs.
type LogSearch struct {
	// Pipeline, if set, is the run's.
	Pipeline string
	// Since, if set, is a time before the run began.
	Since *metav1.Time
}

// Logs is the package's Logs, with a writer for each container.
func (s LogSearch) Logs(ctx context.Context, core coreclient.PodsGetter, ref pipelines.Ref, to func(pod, container string) io.Writer) (found bool, _ error) {
	pods, selector := core.Pods(ref.Namespace), api.PoolLabel+","+api.PromiseNameLabel+"="+ref.Owner.Promise
	if s.Pipeline != "" {
		selector += "," + api.PipelineNameLabel + "=" + s.Pipeline
	}
	listed, err := pods.List(ctx, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return false, err
	}
	slices.SortFunc(listed.Items, func(a, b corev1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	prefix := []byte(nameOf(ref).LogPrefix())
	for _, pod := range listed.Items {
		for _, c := range pod.Spec.Containers {
			if c.Name == conductorContainer || !hasLog(&pod, c.Name) {
				continue
			}
			stream, err := pods.GetLogs(pod.Name, &corev1.PodLogOptions{Container: c.Name, SinceTime: s.Since}).Stream(ctx)
			if err != nil {
				return found, fmt.Errorf("reading the log of container %s of pod %s/%s: %w", c.Name, pod.Namespace, pod.Name, err)
			}
			some, err := copyMarked(to(pod.Name, c.Name), stream, prefix)
			if found, _ = found || some, stream.Close(); err != nil {
				return found, err
			}
		}
	}
	return found, nil
}

func hasLog(pod *corev1.Pod, container string) bool {
	return slices.ContainsFunc(pod.Status.ContainerStatuses, func(status corev1.ContainerStatus) bool {
		return status.Name == container && status.ContainerID != ""
	})
}

func copyMarked(to io.Writer, from io.Reader, prefix []byte) (found bool, _ error) {
	const longestLine = 1 << 20
	lines := bufio.NewScanner(from)
	for lines.Buffer(nil, longestLine); lines.Scan(); {
		if line, marked := bytes.CutPrefix(lines.Bytes(), prefix); marked {
			if _, err := fmt.Fprintf(to, "%s\n", line); err != nil {
				return true, err
			}
			found = true
		}
	}
	return found, lines.Err()
}
