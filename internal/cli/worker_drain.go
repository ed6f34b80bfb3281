package cli

import (
	"context"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/troth-platform/troth/internal/terminal"
	"github.com/troth-platform/troth/workers/join"
)

func newCordonCommand(shared *workerFlags) *cobra.Command {
	return onWorker(shared, &cobra.Command{
		Use: "cordon NAME", Short: "Keep further requests off a worker", Example: "  troth worker cordon edge-1",
	}, join.Cordon)
}

func newUncordonCommand(shared *workerFlags) *cobra.Command {
	return onWorker(shared, &cobra.Command{
		Use: "uncordon NAME", Short: "Let a worker take requests again, and end its drain", Example: "  troth worker uncordon edge-1",
	}, join.Uncordon)
}

func newDrainCommand(shared *workerFlags) *cobra.Command {
	var most string
	var lost bool
	command := onWorker(shared, &cobra.Command{
		Use:   "drain NAME",
		Short: "Cordon a worker, and move its requests to others",
		Long: `Cordon a worker, and move its requests to others that match. An old copy goes only once the new one is ready.
Only requests whose Promise sets spec.placement.movable move, and their data does not move with them.
The others are listed, and the exit code is then 1. If the command is interrupted, the drain goes on.`,
		Example: `  troth worker drain edge-1 --max-unavailable 5
  troth worker drain edge-1 --lost`,
	}, func(ctx context.Context, clusters join.Clusters, name string) (string, error) {
		clusters.Progress = terminal.NewFilter(clusters.Progress)
		return join.Drain(ctx, clusters, name, join.Draining{MaxUnavailable: intstr.Parse(most), Lost: lost})
	})
	command.Flags().StringVar(&most, "max-unavailable", "1", "how many requests may be on the move at once, as a `number` or a percentage")
	command.Flags().BoolVar(&lost, "lost", false, "the worker is lost for good: wait for no confirmation that the old copies have gone")
	return command
}
