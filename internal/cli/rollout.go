package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/internal/caller"
	"github.com/troth-platform/troth/internal/draw"
	"github.com/troth-platform/troth/internal/request"
	"github.com/troth-platform/troth/internal/terminal"
	"github.com/troth-platform/troth/internal/trace"
)

func newRolloutCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "rollout",
		Short:   "Follow, pause and undo the staged rollout of a Promise's version",
		Example: "  troth rollout status postgresql",
		Args:    cobra.NoArgs,
		RunE:    func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	cluster := addClusterFlags(command, noNamespace)
	var redo bool
	resume := steeringRollout(cluster, &cobra.Command{
		Use: "resume PROMISE", Short: "Let a paused rollout go on", Example: "  troth rollout resume postgresql",
	}, func() request.RolloutAction {
		if redo {
			return request.RedoRollout
		}
		return request.ResumeRollout
	})
	resume.Flags().BoolVar(&redo, "redo", false, "also roll out again a version that was undone")
	command.AddCommand(newRolloutStatusCommand(cluster), resume,
		steeringRollout(cluster, &cobra.Command{
			Use: "pause PROMISE", Short: "Keep a rollout's next batch from starting", Example: "  troth rollout pause postgresql",
		}, func() request.RolloutAction { return request.PauseRollout }),
		steeringRollout(cluster, &cobra.Command{
			Use:   "undo PROMISE",
			Short: "Bring what has moved back to the previous version",
			Long: `Bring the requests and Destinations that have moved back to the previous version.
The Promise's spec and its API stay as they are, until you apply another version.`,
			Example: "  troth rollout undo postgresql",
		}, func() request.RolloutAction { return request.UndoRollout }))
	return command
}

// ofPromise has a command act on the Promise that its argument names.
func ofPromise(cluster *clusterFlags, command *cobra.Command, act func(*cobra.Command, *caller.Client, *request.Subject) error) *cobra.Command {
	nameIn := func(args []string) string { return strings.TrimPrefix(args[0], request.PromiseWord+"/") }
	command.Args = func(command *cobra.Command, args []string) error {
		if len(args) != 1 {
			return misuse(command, "give one Promise's name, which troth catalog lists")
		}
		return request.CheckName(nameIn(args))
	}
	command.ValidArgsFunction = cluster.completionWith(completePromises)
	command.RunE = func(command *cobra.Command, args []string) error {
		session, subject, err := cluster.subject(command.Context(), []string{request.PromiseWord, nameIn(args)})
		if err != nil {
			return err
		}
		return act(command, session.Client, subject)
	}
	return command
}

func steeringRollout(cluster *clusterFlags, command *cobra.Command, action func() request.RolloutAction) *cobra.Command {
	return ofPromise(cluster, command, func(command *cobra.Command, c *caller.Client, promise *request.Subject) error {
		outcome, err := request.SteerRollout(command.Context(), c, promise, action())
		if err == nil {
			fmt.Fprintln(command.OutOrStdout(), promise.Ref(), terminal.Line(outcome))
		}
		return err
	})
}

func newRolloutStatusCommand(cluster *clusterFlags) *cobra.Command {
	var watch bool
	var timeout time.Duration
	command := &cobra.Command{
		Use:   "status PROMISE",
		Short: "Show how far a rollout has come, and follow it",
		Long: `Follow a rollout until it is complete, or needs someone: it has halted, is paused, or waits for what cannot move.
The exit code is 1 unless it is complete. With --watch=false it is 1 only if it has halted.`,
		Example: `  troth rollout status postgresql
  troth rollout status postgresql --watch=false -o json`,
	}
	output := addOutputFlag(command, "the rollout's status")
	command.Flags().BoolVarP(&watch, "watch", "w", true, "follow it")
	command.Flags().DurationVar(&timeout, "timeout", 0, "how long to follow it (default: without end)")
	return ofPromise(cluster, command, func(command *cobra.Command, c *caller.Client, promise *request.Subject) error {
		ctx, cancel := context.WithCancel(command.Context())
		defer cancel()
		if timeout > 0 {
			time.AfterFunc(timeout, cancel)
		}
		var status *api.RolloutStatus
		var refusal error
		var shown string
		promise, err := request.Follow(ctx, c, promise, func(now *request.Subject) bool {
			status, refusal = request.Rollout(now)
			if refusal != nil || !watch || now.Halted() || status != nil && status.Phase != api.RolloutProgressing {
				return true
			}
			if status != nil && status.Message != shown {
				shown = status.Message
				fmt.Fprintln(command.ErrOrStderr(), terminal.Line(shown))
			}
			return false
		})
		if refusal != nil || err != nil && ctx.Err() == nil {
			return cmp.Or(refusal, err)
		}
		if status == nil {
			return fmt.Errorf("the rollout of its last change has not begun: %s", promise.Verdict().Message)
		}
		if err := output.print(command, status, func(screen terminal.Screen) { draw.Rollout(screen, status, trace.RolloutAdvice(promise.Name, status)) }); err != nil {
			return err
		}
		if status.Phase == api.RolloutHalted || watch && status.Phase != api.RolloutComplete {
			return exitCode(1)
		}
		return nil
	})
}
