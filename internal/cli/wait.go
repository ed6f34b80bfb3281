package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/troth-platform/troth/internal/draw"
	"github.com/troth-platform/troth/internal/request"
	"github.com/troth-platform/troth/internal/terminal"
	"github.com/troth-platform/troth/internal/trace"
)

// causePatience is how long finding the cause may take beyond the timeout.
const causePatience = 5 * time.Second

// waitFlags are --wait and --timeout.
type waitFlags struct {
	wanted  bool
	timeout time.Duration
}

func addWaitFlags(command *cobra.Command) *waitFlags {
	wait := &waitFlags{}
	command.Flags().BoolVar(&wait.wanted, "wait", false, "show its progress until it is ready; exit with 1 if it has failed for good, or at the timeout")
	command.Flags().DurationVar(&wait.timeout, "timeout", 5*time.Minute, "how long --wait waits")
	command.PreRunE = func(command *cobra.Command, _ []string) error {
		if wait.timeout <= 0 {
			return errors.New("--timeout must be above zero, such as 5m")
		}
		if command.Flags().Changed("timeout") && !wait.wanted {
			return misuse(command, "--timeout goes with --wait")
		}
		return nil
	}
	return wait
}

// untilReady shows progress on standard error, and the cause there too if the subject does not get ready.
func (w *waitFlags) untilReady(command *cobra.Command, session *platformSession, subject *request.Subject) (*request.Subject, error) {
	ctx, cancel := context.WithTimeout(command.Context(), w.timeout)
	defer cancel()
	screen, began := terminal.Open(command.ErrOrStderr()), time.Now()
	progress := &draw.Progress{Screen: screen}
	subject, err := request.Follow(ctx, session.Client, subject, func(now *request.Subject) bool {
		progress.Show(trace.Stages(now), time.Since(began))
		return now.Verdict().Holds() || now.Halted()
	})
	switch {
	case command.Context().Err() != nil:
		return nil, fmt.Errorf("stopped waiting, and the platform carries on; see %s", subject.Hint("explain"))
	case err == nil && subject.Verdict().Holds():
		return subject, nil
	case errors.Is(err, request.ErrNotFound):
		return nil, fmt.Errorf("%s has been deleted", subject.Address)
	case err != nil && ctx.Err() == nil:
		return nil, err
	}
	brief, stop := context.WithTimeout(command.Context(), causePatience)
	defer stop()
	seen, _ := trace.Gather(brief, session.catalog, subject, trace.ForVerdict) // It gives what it has.
	fmt.Fprintln(screen)
	draw.Explainer{Screen: screen, Now: time.Now()}.Verdict(new(trace.Explain(seen)))
	if err == nil {
		return nil, exitCode(1)
	}
	if fmt.Fprintln(screen); errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("gave up after %s, and the platform carries on; see %s", w.timeout, subject.Hint("explain"))
	}
	return nil, fmt.Errorf("gave up after %s: %w", w.timeout, err)
}

// announceReady ends a wait for people.
func announceReady(screen terminal.Screen, subject *request.Subject) {
	fmt.Fprintln(screen, subject.Ref(), screen.Paint(terminal.Green, "is ready:"), terminal.Line(subject.Verdict().Message))
	draw.Results(screen, trace.ResultsOf(subject))
}
