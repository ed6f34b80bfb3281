package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/troth-platform/troth/internal/draw"
	"github.com/troth-platform/troth/internal/request"
	"github.com/troth-platform/troth/internal/runlog"
	"github.com/troth-platform/troth/internal/terminal"
)

func newLogsCommand() *cobra.Command {
	var options runlog.Options
	var localDir string
	command := &cobra.Command{
		Use:   "logs KIND/NAME",
		Short: "Print the logs of a request's pipelines",
		Long: `Print the log of the latest run of each pipeline of a request or a Promise, whether it ran as a Job, in a warm pod or in a sandbox.

If a failed run's log has gone, or you may not read it, it prints the last lines, which the status keeps.
The names of the containers go to standard error. Control characters are shown as escapes.`,
		Example: `  troth logs postgresql/orders
  troth logs postgresql/orders -f
  troth logs promise/postgresql --pipeline operator -c render`,
		Args: oneSubject,
	}
	cluster, flags := addClusterFlags(command, oneNamespace), command.Flags()
	flags.BoolVarP(&options.Follow, "follow", "f", false, "go on, through retries and later pipelines, until the workflow ends")
	flags.StringVar(&options.Pipeline, "pipeline", "", "print only the pipeline of this `name`")
	flags.StringVarP(&options.Container, "container", "c", "", "print only the containers of this `name`")
	flags.StringVar(&localDir, "local-dir", "", "the `folder` of a manager's local executor (default: that of the sandbox, if the cluster is one)")
	command.ValidArgsFunction = cluster.completionWith(completeSubjects)
	complete(command, "pipeline", cluster.completionWith(completePipelines))
	command.RunE = func(command *cobra.Command, args []string) error {
		session, subject, err := cluster.subject(command.Context(), args)
		if err != nil {
			return err
		}
		session.LocalDir = cmp.Or(localDir, session.LocalDir)
		sink := &draw.Logs{Lines: command.OutOrStdout(), Notes: terminal.Open(command.ErrOrStderr())}
		defer sink.Close()
		if err := runlog.Read(command.Context(), session.Client, subject, options, sink); command.Context().Err() == nil {
			return err
		}
		return exitCode(1)
	}
	return command
}

func completePipelines(ctx context.Context, session *platformSession, args []string, _ string) (names []string) {
	kind, name, ok := splitSubject(args)
	address, err := session.address(ctx, kind, name)
	if !ok || err != nil {
		return nil
	}
	subject, err := request.Get(ctx, session.Client, address)
	if err != nil {
		return nil
	}
	for _, pipeline := range subject.Status.Kratix.Workflows.Pipelines {
		names = append(names, pipeline.Name)
	}
	return names
}
