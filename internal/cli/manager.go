package cli

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/troth-platform/troth/internal/manager"
	"github.com/troth-platform/troth/lib/kube"
	"github.com/troth-platform/troth/lib/version"
)

func newManagerCommand() *cobra.Command {
	var kubeconfig string
	options := manager.Options{OwnsLog: true}
	command := &cobra.Command{
		Use:     "manager",
		Short:   "Run the platform's controllers",
		Long:    "Run the platform's controllers. troth install and troth sandbox start this for you.",
		Example: "  troth manager --executor local --local-dir runs --leader-elect=false",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			// The Deployment sets it. Another version's CRDs would drop fields in silence, and its roles lack rights.
			if err := version.Fits(os.Getenv("TROTH_INSTALLED_VERSION")); err != nil {
				return err
			}
			manager.LimitMemory()
			config, err := kube.LoadConfig(kubeconfig)
			if err != nil {
				return err
			}
			return manager.Run(command.Context(), config, options)
		},
	}
	flags := command.Flags()
	flags.StringVar(&kubeconfig, "kubeconfig", "", "the platform's kubeconfig (default: as kubectl, or the pod's service account)")
	flags.StringVar(&options.Executor, "executor", manager.JobExecutor, "how pipelines run: job, or local for a cluster with no kubelet")
	flags.StringVar(&options.LocalDir, "local-dir", "", "the folder for the local executor's runs")
	flags.StringVar(&options.RunnerImage, "runner-image", "", "the image that holds troth-runner (default: that of the manager's pod)")
	flags.StringVar(&options.UploadAddress, "upload-address", ":9443", "where Jobs' results are received")
	flags.StringVar(&options.AdmissionAddress, "admission-address", "", "where admission and conversion are served (default: nowhere)")
	flags.BoolVar(&options.AdmissionByURL, "admission-by-url", false, "register the webhooks at the admission address, for a manager outside the cluster")
	flags.StringVar(&options.HealthAddress, "health-address", ":8081", "where /healthz and /readyz are served, or 0 for nowhere")
	flags.StringVar(&options.MetricsAddress, "metrics-address", ":8080", "where /metrics is served, or 0 for nowhere")
	flags.StringVar(&options.ProfileAddress, "profile-address", os.Getenv(manager.ProfileVariable),
		"a loopback address at which to serve /debug/pprof (default: $"+manager.ProfileVariable+", or nowhere)")
	flags.BoolVar(&options.LeaderElection, "leader-elect", true, "act only while holding the leader's Lease")
	flags.DurationVar(&options.StorePollInterval, "store-poll-interval", 0, "how often state stores are checked for outside changes (default 15s)")
	return command
}
