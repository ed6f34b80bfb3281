package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/troth-platform/troth/lib/kube"
	"github.com/troth-platform/troth/workers/join"
)

// workerFlags are those that the worker commands share.
type workerFlags struct {
	platform   *clusterFlags
	workerFile string
	timeout    time.Duration
}

func newWorkerCommand() *cobra.Command {
	shared := &workerFlags{}
	command := &cobra.Command{
		Use:     "worker",
		Short:   "Join, list, drain and remove the clusters and machines that run what is requested",
		Example: "  troth worker list",
		Args:    cobra.NoArgs,
		RunE:    func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	shared.platform = addClusterFlags(command, noNamespace)
	command.PersistentFlags().DurationVar(&shared.timeout, "timeout", 5*time.Minute, "how long to wait")
	command.AddCommand(newJoinCommand(shared), newWorkerListCommand(shared), newCordonCommand(shared), newUncordonCommand(shared), newDrainCommand(shared),
		newRemoveCommand(shared), newRotateKeyCommand(shared))
	return command
}

// run connects, and prints the outcome of an operation.
func (w *workerFlags) run(command *cobra.Command, operate func(context.Context, join.Clusters) (string, error)) error {
	if w.timeout <= 0 {
		return errors.New("--timeout must be above zero, such as 5m")
	}
	clusters := join.Clusters{Progress: command.ErrOrStderr()}
	var err error
	if clusters.Platform, err = w.platform.config(); err != nil {
		return err
	}
	if w.workerFile != "" {
		if clusters.Worker, err = kube.LoadConfig(w.workerFile); err != nil {
			return fmt.Errorf("cannot load the worker's kubeconfig (--worker-kubeconfig): %w", err)
		}
	}
	ctx, cancel := context.WithTimeout(command.Context(), w.timeout)
	defer cancel()
	outcome, err := operate(ctx, clusters)
	if err == nil && outcome != "" {
		_, err = fmt.Fprintln(command.OutOrStdout(), outcome)
	}
	return err
}

// onWorker has a command carry out an operation on the worker that it names.
func onWorker(shared *workerFlags, command *cobra.Command, operate func(context.Context, join.Clusters, string) (string, error)) *cobra.Command {
	command.Args = oneName
	command.RunE = func(command *cobra.Command, args []string) error {
		return shared.run(command, func(ctx context.Context, clusters join.Clusters) (string, error) {
			return operate(ctx, clusters, args[0])
		})
	}
	return command
}

func oneName(command *cobra.Command, args []string) error {
	if len(args) != 1 || args[0] == "" {
		return fmt.Errorf("give one worker's name; see %s --help", command.CommandPath())
	}
	return nil
}

func newRemoveCommand(shared *workerFlags) *cobra.Command {
	var deleteWorkloads, lost, uninstall bool
	command := &cobra.Command{
		Use:   "remove NAME",
		Short: "Delete a worker's Destination and revoke its agent",
		Long: `Delete a worker's Destination and revoke its agent.

Its workloads keep running, unless --delete-workloads or --lost is given.
If the command is interrupted, run it again.`,
		Example: `  troth worker remove edge-1
  troth worker remove edge-1 --delete-workloads --uninstall --worker-kubeconfig edge-1.kubeconfig`,
		Args: oneName,
		RunE: func(command *cobra.Command, args []string) error {
			fate := join.Keep
			switch {
			case uninstall != (shared.workerFile != ""):
				return errors.New("--uninstall and --worker-kubeconfig go together; give both or neither")
			case lost:
				fate = join.Lost
			case deleteWorkloads:
				fate = join.Delete
			}
			return shared.run(command, func(ctx context.Context, clusters join.Clusters) (string, error) {
				return join.Remove(ctx, clusters, args[0], fate)
			})
		},
	}
	flags := command.Flags()
	flags.BoolVar(&deleteWorkloads, "delete-workloads", false, "delete its workloads, wait until they have gone, and place its requests on other workers")
	flags.BoolVar(&lost, "lost", false, "the worker is lost for good: place its requests on other workers, and wait for no confirmation")
	flags.BoolVar(&uninstall, "uninstall", false, "also delete the agent and its keys from the worker")
	flags.StringVar(&shared.workerFile, "worker-kubeconfig", "", "the worker's kubeconfig `file`, for --uninstall")
	return command
}

func newRotateKeyCommand(shared *workerFlags) *cobra.Command {
	return onWorker(shared, &cobra.Command{
		Use: "rotate-key NAME", Short: "Have a worker's agent make a new key for its Secrets", Example: "  troth worker rotate-key edge-1",
	}, join.RotateKey)
}
