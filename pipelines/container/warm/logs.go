package warm

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/pipelines"
)

// Logs writes what a warm run's containers have logged, as far as its pods are kept, and reports whether there was any.
// Every container that has ended has logged that. It needs the rights to list pods and get their logs in the run's namespace.
func Logs(ctx context.Context, core coreclient.PodsGetter, ref pipelines.Ref, to io.Writer) (found bool, _ error) {
	return new(LogSearch).Logs(ctx, core, ref, func(string, string) io.Writer { return to })
}

// LogSearch narrows where one run's lines are looked for, since a pool's logs hold those of all its runs.
type LogSearch struct {
	// Pipeline, if set, is the run's.
	Pipeline string
	// Since and Until, if set, are times before the run began and after it ended.
	Since, Until time.Time

	// marks are by the containers' ids.
	marks map[string]*logMark
	found bool
}

// logMark is where to go on in a log. A kubelet starts only at whole seconds, so some lines come again.
type logMark struct {
	since time.Time
	// given are the times of the run's lines from then on that have been passed on.
	given []time.Time
}

// Logs is the package's Logs, with a writer for each container. A further call fetches and writes only what is new.
func (s *LogSearch) Logs(ctx context.Context, core coreclient.PodsGetter, ref pipelines.Ref, to func(pod, container string) io.Writer) (found bool, _ error) {
	pool, err := s.pool(ctx, core, ref)
	if err != nil {
		return s.found, err
	}
	if s.marks == nil {
		s.marks = map[string]*logMark{}
	}
	for _, pod := range pool {
		for _, step := range stepsWithLogs(&pod) {
			key := pod.Name + "/" + step.Name + "/" + step.ContainerID
			if s.marks[key] == nil {
				s.marks[key] = &logMark{since: s.Since}
			}
			if err := s.copyNew(ctx, core, ref, pod.Name, step.Name, s.marks[key], to(pod.Name, step.Name)); err != nil {
				return s.found, err
			}
		}
	}
	return s.found, nil
}

func (s *LogSearch) copyNew(ctx context.Context, core coreclient.PodsGetter, ref pipelines.Ref, pod, container string, mark *logMark, to io.Writer) error {
	repeated, latest := len(mark.given), mark.since
	var failed error
	err := s.scan(ctx, core, ref, pod, container, mark.since, func(at time.Time, line []byte, own bool) bool {
		if latest = at; own {
			if repeated--; repeated < 0 {
				s.found, mark.given = true, append(mark.given, at)
				_, failed = fmt.Fprintf(to, "%s\n", line)
			}
		}
		return failed == nil
	})
	// The times of standard output and standard error may be a little out of order.
	if since := latest.Add(-time.Second).Truncate(time.Second); since.After(mark.since) {
		mark.since, mark.given = since, slices.DeleteFunc(mark.given, since.After)
	}
	return cmp.Or(failed, err)
}

// Narrow sets Since to a guess, if the logs bear that out. A pod has one run at a time, so they do if
// its first container has logged for another run after that time, and before this one.
func (s *LogSearch) Narrow(ctx context.Context, core coreclient.PodsGetter, ref pipelines.Ref, guess time.Time) error {
	pool, err := s.pool(ctx, core, ref)
	for _, pod := range pool {
		steps := stepsWithLogs(&pod)
		if len(steps) == 0 {
			continue
		}
		var preceded, reached bool
		if err := s.scan(ctx, core, ref, pod.Name, steps[0].Name, guess, func(_ time.Time, _ []byte, own bool) bool {
			preceded, reached = preceded || !own, own
			return !own
		}); err != nil {
			return err
		}
		if reached {
			if preceded || pod.CreationTimestamp.After(guess) {
				s.Since = guess
			}
			break
		}
	}
	return err
}

// pool gives the pods that may have had the run, oldest first.
func (s *LogSearch) pool(ctx context.Context, core coreclient.PodsGetter, ref pipelines.Ref) ([]corev1.Pod, error) {
	selector := api.PoolLabel + "," + api.PromiseNameLabel + "=" + ref.Owner.Promise
	if s.Pipeline != "" {
		selector += "," + api.PipelineNameLabel + "=" + s.Pipeline
	}
	listed, err := core.Pods(ref.Namespace).List(ctx, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(listed.Items, func(a, b corev1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	return slices.DeleteFunc(listed.Items, func(pod corev1.Pod) bool { return s.tooLate(pod.CreationTimestamp.Time) }), nil
}

func (s *LogSearch) tooLate(at time.Time) bool { return !s.Until.IsZero() && at.After(s.Until) }

// stepsWithLogs gives them in the order in which they run.
func stepsWithLogs(pod *corev1.Pod) (steps []corev1.ContainerStatus) {
	for _, c := range pod.Spec.Containers {
		for _, status := range pod.Status.ContainerStatuses {
			if status.Name == c.Name && c.Name != conductorContainer && status.ContainerID != "" {
				steps = append(steps, status)
			}
		}
	}
	return steps
}

// scan shows a log's lines to visit, the run's own without their prefix, until that returns false or Until has passed.
func (s *LogSearch) scan(ctx context.Context, core coreclient.PodsGetter, ref pipelines.Ref, pod, container string, since time.Time, visit func(at time.Time, line []byte, own bool) bool) error {
	const longestLine = 1 << 20
	options := &corev1.PodLogOptions{Container: container, Timestamps: true}
	if !since.IsZero() {
		options.SinceTime = new(metav1.NewTime(since))
	}
	stream, err := core.Pods(ref.Namespace).GetLogs(pod, options).Stream(ctx)
	if err != nil {
		return fmt.Errorf("reading the log of container %s of pod %s/%s: %w", container, ref.Namespace, pod, err)
	}
	defer stream.Close()
	lines, prefix := bufio.NewScanner(stream), []byte(nameOf(ref).LogPrefix())
	for lines.Buffer(nil, longestLine); lines.Scan(); {
		stamp, rest, _ := bytes.Cut(lines.Bytes(), []byte(" "))
		var at time.Time
		if at.UnmarshalText(stamp) != nil {
			// A kubelet's own complaints have no time.
			continue
		}
		if line, own := bytes.CutPrefix(rest, prefix); s.tooLate(at) || !visit(at, line, own) {
			break
		}
	}
	return lines.Err()
}
