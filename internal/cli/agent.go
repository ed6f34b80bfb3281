package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/troth-platform/troth/lib/kube"
	"github.com/troth-platform/troth/workers/agent"
)

// directoryFlags mean something only with --mode directory.
var directoryFlags = []string{"dir", "on-change", "health", "command-timeout", "health-interval"}

func newAgentCommand() *cobra.Command {
	var configFile, workerFile, platformFile string
	var options agent.Options
	command := &cobra.Command{
		Use:     "agent --config FILE --platform-kubeconfig FILE",
		Short:   "Bring a Destination's files to a cluster or a machine, and report their health to the platform",
		Example: "  troth agent --config agent.yaml --platform-kubeconfig platform.kubeconfig",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			// An empty path would quietly fall back to the worker's kubeconfig.
			if configFile == "" || platformFile == "" {
				return fmt.Errorf("--config and --platform-kubeconfig must each name a file; see %s --help", command.CommandPath())
			}
			err := checkModeFlags(options.Mode, command.Flags().Changed)
			if err != nil {
				return err
			}
			if options.Config, err = agent.LoadConfig(configFile); err != nil {
				return err
			}
			if options.Mode != agent.ModeDirectory {
				if options.Worker, err = kube.LoadConfig(workerFile); err != nil {
					return fmt.Errorf("cannot load the worker's kubeconfig (--kubeconfig): %w", err)
				}
			}
			if options.Platform, err = kube.LoadConfig(platformFile); err != nil {
				return fmt.Errorf("cannot load the platform's kubeconfig (--platform-kubeconfig): %w", err)
			}
			logAsJSON()
			return agent.Run(command.Context(), options)
		},
	}
	flags, directory := command.Flags(), &options.Directory
	flags.StringVar(&configFile, "config", "", "the agent's configuration `file`")
	flags.StringVar(&workerFile, "kubeconfig", "", "the worker's kubeconfig `file` (default: as kubectl, then the pod's service account)")
	flags.StringVar(&platformFile, "platform-kubeconfig", "", "the kubeconfig `file` of the agent's identity on the platform")
	flags.StringVar((*string)(&options.Mode), "mode", string(agent.ModeApply), "what to do with the files: apply, observe or directory")
	flags.StringVar(&directory.Path, "dir", "", "with --mode directory, the `folder` that mirrors the Destination's files")
	flags.StringVar(&directory.OnChange, "on-change", "", "a shell `command` to run after files have changed; the file $TROTH_PATHS lists them")
	flags.StringVar(&directory.Health, "health", "", "a shell `command` that fails if what the files in $TROTH_PATHS describe is unhealthy")
	flags.DurationVar(&directory.CommandTimeout, "command-timeout", agent.DefaultCommandTimeout, "how long --on-change or --health may take")
	flags.DurationVar(&directory.HealthInterval, "health-interval", agent.DefaultHealthInterval, "the time between runs of --health")
	return command
}

// checkModeFlags refuses a flag that the mode would ignore.
func checkModeFlags(mode agent.Mode, given func(flag string) bool) error {
	if mode == agent.ModeDirectory {
		if given("kubeconfig") {
			return errors.New("--mode directory serves no cluster; leave out --kubeconfig")
		}
		return nil
	}
	for _, flag := range directoryFlags {
		if given(flag) {
			return fmt.Errorf("--%s is for machines; add --mode directory, or leave it out", flag)
		}
	}
	return nil
}
