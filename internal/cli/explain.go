package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/troth-platform/troth/internal/draw"
	"github.com/troth-platform/troth/internal/request"
	"github.com/troth-platform/troth/internal/terminal"
	"github.com/troth-platform/troth/internal/trace"
)

func newExplainCommand() *cobra.Command {
	var all bool
	command := &cobra.Command{
		Use:   "explain KIND/NAME",
		Short: "Say why a request is not ready and what to do, and trace it to its worker",
		Long: `Say why a request or a Promise is not ready, or what its deletion waits for, and what to do next.
Then draw its way: pipelines and their runs, Destinations and why each matched or not, commits, and the worker's objects.

It shows what your rights allow, and says what it has left out. It exits with 0 whether or not the request is ready.`,
		Example: `  troth explain postgresql/orders
  troth explain promise/postgresql --all
  troth explain postgresql/orders -n shop -o json`,
		Args: oneSubject,
	}
	cluster, output := addClusterFlags(command, oneNamespace), addOutputFlag(command, "the view")
	command.Flags().BoolVar(&all, "all", false, "shorten no list and no message")
	command.ValidArgsFunction = cluster.completionWith(completeSubjects)
	command.RunE = func(command *cobra.Command, args []string) error {
		session, subject, err := cluster.subject(command.Context(), args)
		if err != nil {
			return err
		}
		view, err := session.explain(command.Context(), subject)
		if err != nil {
			return err
		}
		return output.print(command, view, func(screen terminal.Screen) { draw.Explainer{Screen: screen, Now: time.Now(), All: all}.Explain(view) })
	}
	return command
}

func (p *platformSession) explain(ctx context.Context, subject *request.Subject) (*trace.View, error) {
	seen, err := trace.Gather(ctx, p.catalog, subject, trace.Whole)
	if err != nil {
		return nil, err
	}
	return new(trace.Explain(seen)), nil
}
