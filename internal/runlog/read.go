package runlog

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/internal/caller"
	"github.com/troth-platform/troth/internal/request"
	"github.com/troth-platform/troth/pipelines/container"
	"github.com/troth-platform/troth/pipelines/container/warm"
)

// followInterval is how often a follower looks for a new run, a new container, or more in a file or a warm pod.
const followInterval = 500 * time.Millisecond

// Origin says whose output follows.
type Origin struct {
	Pipeline, Run string
	// Container is empty for the lines that a status has kept.
	Container string
}

// Sink receives logs.
type Sink interface {
	// Writer is asked for before each write.
	Writer(Origin) io.Writer
	// Note says what is missing, or is being waited for.
	Note(message string)
}

// Options narrow and prolong a reading.
type Options struct {
	// Pipeline and Container, if set, are the only ones that are read.
	Pipeline, Container string
	// Follow goes on until the workflow has ended or halted.
	Follow bool
}

// reader remembers how far it has come in each log, so that it can look again.
type reader struct {
	client *caller.Client
	Options
	sink Sink
	// sent counts the bytes of each log, and ended holds the logs and the runs that have no more.
	sent  map[string]int64
	ended map[string]bool
	files []sentFile
	// searches are those for warm runs, by their ids.
	searches map[string]*warm.LogSearch
	// found is true once any run's log has been, and wrote once one had something in it.
	found, wrote bool
}

// Read gives the log of the latest run of each pipeline that the present workflow has started.
func Read(ctx context.Context, c *caller.Client, subject *request.Subject, options Options, sink Sink) error {
	r := &reader{client: c, Options: options, sink: sink, sent: map[string]int64{}, ended: map[string]bool{}, searches: map[string]*warm.LogSearch{}}
	var told string
	for {
		pending := subject.Verdict().Reason == request.PendingReason
		over := !r.Follow || !pending && (subject.Current() == nil && !awaitsRun(subject) || subject.Halted() || r.onlySteps(subject))
		// Until its workflow moves, a follower would be shown the runs of the one before.
		if over || !pending && !request.HoldsRunsBack(subject.Verdict().Reason) {
			if err := r.pass(ctx, subject, over); err != nil {
				return err
			}
		}
		if over {
			return r.nothing(subject)
		}
		if delay := delayOf(subject); delay != told {
			if told = delay; delay != "" {
				sink.Note(delay)
			}
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(followInterval):
		}
		fresh, err := subject.Refresh(ctx, c)
		if errors.Is(err, request.ErrNotFound) {
			sink.Note(subject.String() + " has gone")
			return nil
		} else if err != nil {
			return err
		}
		subject = fresh
	}
}

// delayOf says why a follower may get nothing for a while, if there is a cause.
func delayOf(s *request.Subject) string {
	switch verdict := s.Verdict(); {
	case verdict.Reason == request.PendingReason:
		return "Waiting for the platform to start the workflow"
	case verdict.Reason == api.PipelineFailingReason, verdict.Reason == api.SuspendedReason, request.HoldsRunsBack(verdict.Reason):
		// Any lines of a log that the message ends with have been shown.
		words, _ := container.SplitCause(verdict.Message)
		return words
	}
	return ""
}

// awaitsRun is true of a workflow that is about to start, or is held back until its Promise is available.
func awaitsRun(s *request.Subject) bool {
	return slices.Contains([]string{api.PipelineRunningReason, api.PromiseUnavailableReason, api.InstallingReason}, s.Verdict().Reason)
}

// onlySteps reports that no container that is wanted has yet to run.
func (r *reader) onlySteps(s *request.Subject) bool {
	return s.Current() != nil && !slices.ContainsFunc(s.Status.Kratix.Workflows.Pipelines, func(pipeline api.PipelineStatus) bool {
		return pipeline.Phase != api.PipelineSucceeded && s.Step(pipeline.Name) == nil && (r.Pipeline == "" || r.Pipeline == pipeline.Name)
	})
}

// pass reads what is new. last says that no other follows.
func (r *reader) pass(ctx context.Context, s *request.Subject, last bool) error {
	listed := s.Status.Kratix.Workflows.Pipelines
	started := slices.DeleteFunc(slices.Clone(listed), func(pipeline api.PipelineStatus) bool { return pipeline.Phase == api.PipelinePending })
	ids := recent(s)
	for i, pipeline := range started {
		// Each later pipeline has had at least one run, and the last has had the latest.
		candidates := ids[min(len(started)-1-i, len(ids)):]
		if i == len(started)-1 {
			candidates = candidates[:min(1, len(candidates))]
		}
		if len(candidates) == 0 || s.Step(pipeline.Name) != nil || r.Pipeline != "" && r.Pipeline != pipeline.Name || r.ended[candidates[0]] {
			continue
		}
		found, err := r.run(ctx, s, pipeline, candidates)
		running := pipeline.Phase == api.PipelineRunning
		r.found, r.ended[candidates[0]] = r.found || found, !running
		switch {
		case err != nil && (ctx.Err() != nil || found):
			return err
		case !found && (err != nil || last || !running):
			if err := r.makeDo(s, pipeline, err); err != nil {
				return err
			}
		}
	}
	return nil
}

// run reads the newest of the candidates that is a run of this pipeline.
func (r *reader) run(ctx context.Context, s *request.Subject, pipeline api.PipelineStatus, candidates []string) (found bool, err error) {
	if r.client.LocalDir != "" {
		return r.local(ctx, s, pipeline.Name, candidates)
	}
	return r.pods(ctx, s, pipeline, candidates)
}

// makeDo is for a run whose log cannot be read. If that has failed, the status has its end.
func (r *reader) makeDo(s *request.Subject, pipeline api.PipelineStatus, failure error) error {
	record := s.Status.Troth.Workflow
	var cause string
	if current := s.Current(); current != nil && current.Name == pipeline.Name {
		cause = record.Cause
	}
	why := fmt.Sprintf("No log of pipeline %s is kept", pipeline.Name)
	if failure != nil {
		why = fmt.Sprintf("The log of pipeline %s cannot be read: %v", pipeline.Name, failure)
	} else if pipeline.Phase == api.PipelineRunning {
		why = fmt.Sprintf("Pipeline %s has no log yet", pipeline.Name)
	}
	words, lines := container.SplitCause(cause)
	switch {
	case len(lines) > 0 && r.Container == "":
		r.sink.Note(why + "\nThe status has its last lines, from when " + words)
		r.found, r.ended[record.Run] = true, true
		_, err := fmt.Fprintln(r.writer(Origin{Pipeline: pipeline.Name, Run: record.Run}), strings.Join(lines, "\n"))
		return err
	case failure != nil && cause == "" && record.Cause != "":
		// The lines of the later pipeline that failed are still to come.
	case failure != nil:
		return fmt.Errorf("cannot read the log of pipeline %s: %w", pipeline.Name, failure)
	}
	r.sink.Note(strings.TrimSuffix(why+": "+words, ": "))
	return nil
}

// nothing says why no log was found, if none was.
func (r *reader) nothing(s *request.Subject) error {
	var names, ofContainers []string
	for _, pipeline := range s.Status.Kratix.Workflows.Pipelines {
		if names = append(names, pipeline.Name); s.Step(pipeline.Name) == nil && (r.Pipeline == "" || r.Pipeline == pipeline.Name) {
			ofContainers = append(ofContainers, pipeline.Name)
		}
	}
	switch see := "see " + s.Hint("explain"); {
	case r.found:
		if !r.wrote {
			r.sink.Note("Its containers have logged nothing")
		}
		return nil
	case len(names) == 0:
		return fmt.Errorf("%s has run no pipeline; %s", s.Address, see)
	case r.Pipeline != "" && !slices.Contains(names, r.Pipeline):
		return fmt.Errorf("the workflow of %s has no pipeline %q; it has %s", s.Address, r.Pipeline, strings.Join(names, ", "))
	case len(ofContainers) == 0:
		return fmt.Errorf("%s has no logs, since a composition or a hook runs in no container; %s", s.Address, see)
	case r.Container != "":
		return fmt.Errorf("no log of a container %q was found for %s; leave out --container to see them all", r.Container, s.Address)
	default:
		return fmt.Errorf("no log of %s was found; %s", s.Address, see)
	}
}

func (r *reader) writer(origin Origin) io.Writer {
	r.wrote = true
	return r.sink.Writer(origin)
}

// tail passes on what lies beyond the part of a log that has been sent. Each reading from the start takes a new one.
type tail struct {
	*reader
	key    string
	origin Origin
	read   int64
}

func (t *tail) Write(data []byte) (int, error) {
	if t.Container != "" && t.Container != t.origin.Container {
		return len(data), nil
	}
	fresh := data[min(max(t.sent[t.key]-t.read, 0), int64(len(data))):]
	if t.read += int64(len(data)); len(fresh) == 0 {
		return len(data), nil
	}
	t.sent[t.key] = t.read
	_, err := t.writer(t.origin).Write(fresh)
	return len(data), err
}
