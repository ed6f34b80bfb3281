package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/internal/install"
)

func newInstallCommand() *cobra.Command {
	var cluster *clusterFlags
	var timeout time.Duration
	var options install.Options
	var signIn *signInFlags
	command := &cobra.Command{
		Use:   "install",
		Short: "Install the platform in a cluster, and wait until it is ready",
		Long: `Install or upgrade the platform in a cluster, and wait until it is ready.

A cluster that has Kratix is left as it is, unless --take-over is given.
If the command is interrupted, run it again.`,
		Example: `  troth install --image registry.example.com/troth:dev
  troth install --take-over --dry-run
  troth install --console --console-url https://console.example.com --oidc-issuer https://id.example.com --oidc-client-id kubernetes`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			config, err := cluster.config()
			if err != nil {
				return err
			}
			if options.Console.SignIn, err = signIn.read(); err != nil {
				return err
			} else if options.Console.SignIn != nil && !options.Console.Wanted {
				return misuse(command, "--console-url and the OIDC flags are for --console")
			}
			options.Console.Unwanted = command.Flags().Changed("console") && !options.Console.Wanted
			ctx, cancel := context.WithTimeout(command.Context(), timeout)
			defer cancel()
			options.Progress, options.Report = command.ErrOrStderr(), command.OutOrStdout()
			if err := install.Apply(ctx, config, options); err != nil {
				return err
			}
			outcome := "Troth is ready. On a new platform, register a state store, add a worker with troth worker join, and then apply a Promise."
			if options.DryRun {
				outcome = "This was a dry run, and nothing was changed."
			} else if options.TakeOver {
				outcome = "Troth is ready. See how the Promises stand with: kubectl get promises"
			}
			if fmt.Fprintln(command.OutOrStdout(), outcome); options.Console.SignIn != nil && !options.DryRun {
				fmt.Fprintf(command.OutOrStdout(), "The console runs. Route %s to the Service %s/%s, port 80, with an Ingress or a Gateway,\nand give the OIDC client the redirect URL %s\n",
					options.Console.SignIn.URL, api.SystemNamespace, install.ConsoleName, options.Console.SignIn.RedirectURL())
			}
			return nil
		},
	}
	cluster = addClusterFlags(command, noNamespace)
	flags := command.Flags()
	flags.StringVar(&options.Image, "image", "", "Troth's image, which the nodes must have or be able to pull (default: the one that this version was installed with, or "+install.DefaultImage+")")
	flags.BoolVar(&options.AllowDowngrade, "allow-downgrade", false, "replace a later version of Troth")
	flags.BoolVar(&options.TakeOver, "take-over", false, "stop Kratix, if the cluster has it, and adopt its objects")
	flags.BoolVar(&options.DryRun, "dry-run", false, "change nothing; list what would change, and what will need attention")
	flags.BoolVar(&options.Console.Wanted, "console", false, "also run the web console, behind OIDC sign-in; it stays until --console=false removes it")
	signIn = addSignInFlags(flags)
	flags.DurationVar(&timeout, "timeout", 5*time.Minute, "how long to wait")
	return command
}
