package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/troth-platform/troth/internal/install"
	"github.com/troth-platform/troth/lib/kube"
)

func newInstallCommand() *cobra.Command {
	var kubeconfig string
	var timeout time.Duration
	var options install.Options
	command := &cobra.Command{
		Use:     "install",
		Short:   "Install the platform in a cluster, and wait until it is ready",
		Example: "  troth install --image registry.example.com/troth:dev",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			log.SetLogger(logr.Discard())
			config, err := kube.LoadConfig(kubeconfig)
			if err != nil {
				return err
			}
			ctx, cancel := context.WithTimeout(command.Context(), timeout)
			defer cancel()
			options.Progress = command.ErrOrStderr()
			if err := install.Apply(ctx, config, options); err != nil {
				return err
			}
			fmt.Fprintln(command.OutOrStdout(), "Troth is ready. Register a state store and a Destination, and then apply a Promise.")
			return nil
		},
	}
	flags := command.Flags()
	flags.StringVar(&kubeconfig, "kubeconfig", "", "the cluster's kubeconfig (default: as kubectl)")
	flags.StringVar(&options.Image, "image", install.DefaultImage, "Troth's image, which the cluster's nodes must have or be able to pull")
	flags.DurationVar(&timeout, "timeout", 5*time.Minute, "how long to wait")
	return command
}
