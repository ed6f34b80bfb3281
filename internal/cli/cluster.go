package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/troth-platform/troth/internal/terminal"
)

// completionPatience is how long a press of the tab key may wait for the cluster.
const completionPatience = 3 * time.Second

// shownClusterFlags are those that help lists. kubectl's others work too, and would bury a command's own.
var shownClusterFlags = map[string]string{
	"kubeconfig": "the platform's kubeconfig `file` (default: as kubectl)",
	"context":    "the `name` of the kubeconfig's context to use",
	"namespace":  "the `namespace` (default: the context's)",
}

// scope says which namespace flags a command takes.
type scope int

const (
	noNamespace  scope = iota
	oneNamespace       // -n
	anyNamespace       // -n and -A
)

// clusterFlags are kubectl's flags for reaching a cluster.
type clusterFlags struct {
	flags   *genericclioptions.ConfigFlags
	all     bool
	command *cobra.Command
}

// addClusterFlags gives them to a command and its subcommands.
func addClusterFlags(command *cobra.Command, scope scope) *clusterFlags {
	cluster := &clusterFlags{flags: genericclioptions.NewConfigFlags(true), command: command}
	cluster.flags.CacheDir = nil
	if scope == noNamespace {
		cluster.flags.Namespace = nil
	}
	own := pflag.NewFlagSet("", pflag.ContinueOnError)
	cluster.flags.AddFlags(own)
	own.VisitAll(func(flag *pflag.Flag) {
		if usage, shown := shownClusterFlags[flag.Name]; shown {
			flag.Usage = usage
		} else {
			flag.Hidden = true
		}
	})
	command.PersistentFlags().AddFlagSet(own)
	complete(command, "context", cluster.completeContexts)
	if scope != noNamespace {
		complete(command, "namespace", cluster.completion(completeNamespaces))
	}
	if scope == anyNamespace {
		command.PersistentFlags().BoolVarP(&cluster.all, "all-namespaces", "A", false, "look in every namespace")
	}
	return cluster
}

// config says how to reach the cluster. Throttling is left to the server, whose warnings go to standard error.
func (c *clusterFlags) config() (*rest.Config, error) {
	log.SetLogger(logr.Discard())
	config, err := c.flags.ToRESTConfig()
	if err != nil && !clientcmd.IsEmptyConfig(err) {
		return nil, fmt.Errorf("cannot load the platform's kubeconfig (--kubeconfig): %w", err)
	}
	if err != nil || c.guessed(config) {
		return nil, errors.New("no cluster is configured; set KUBECONFIG, give --kubeconfig or --context, or start one with troth sandbox up")
	}
	config.QPS = -1
	config.WarningHandler = rest.NewWarningWriter(terminal.NewFilter(c.command.ErrOrStderr()), rest.WarningWriterOptions{Deduplicate: true})
	return config, nil
}

// guessed reports that nobody named the server. The library then takes localhost:8080, which may be anything.
func (c *clusterFlags) guessed(config *rest.Config) bool {
	if config.Host != clientcmd.ClusterDefaults.Server || *c.flags.APIServer != "" {
		return false
	}
	file, _ := c.flags.ToRawKubeConfigLoader().RawConfig() // It has just been read.
	for _, cluster := range file.Clusters {
		if cluster.Server == config.Host {
			return false
		}
	}
	return true
}

// namespace is that of -n or of the context. With -A it is empty.
func (c *clusterFlags) namespace() (string, error) {
	if c.all {
		return metav1.NamespaceAll, nil
	}
	namespace, _, err := c.flags.ToRawKubeConfigLoader().Namespace()
	if err != nil {
		return "", fmt.Errorf("cannot load the platform's kubeconfig (--kubeconfig): %w", err)
	}
	if len(validation.IsDNS1123Label(namespace)) > 0 {
		return "", fmt.Errorf("%q cannot be a namespace; use at most 63 lower-case letters, digits and dashes", namespace)
	}
	return namespace, nil
}

// completion offers what a cluster suggests, and nothing if it is slow or refuses.
func (c *clusterFlags) completion(suggest func(ctx context.Context, config *rest.Config, args []string, typed string) []string) cobra.CompletionFunc {
	return func(command *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		config, err := c.config()
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		config.Timeout, config.WarningHandler = completionPatience, rest.NoWarnings{}
		ctx, cancel := context.WithTimeout(command.Context(), completionPatience)
		defer cancel()
		return offer(suggest(ctx, config, args, typed), typed)
	}
}

// offer keeps the suggestions that go on from what is typed. Each may have a description after a tab.
func offer(suggestions []string, typed string) (offered []string, directive cobra.ShellCompDirective) {
	directive = cobra.ShellCompDirectiveNoFileComp
	for _, suggestion := range suggestions {
		word, description, _ := strings.Cut(suggestion, "\t")
		if !strings.HasPrefix(word, typed) || terminal.Line(word) != word {
			continue
		}
		if strings.HasSuffix(word, "/") || strings.HasSuffix(word, "=") {
			directive |= cobra.ShellCompDirectiveNoSpace
		}
		offered = append(offered, strings.TrimSuffix(word+"\t"+terminal.Line(description), "\t"))
	}
	return offered, directive
}

func (c *clusterFlags) completeContexts(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	file, _ := c.flags.ToRawKubeConfigLoader().RawConfig() // A broken file has none.
	return offer(slices.Sorted(maps.Keys(file.Contexts)), typed)
}

func completeNamespaces(ctx context.Context, config *rest.Config, _ []string, _ string) (names []string) {
	core, err := corev1client.NewForConfig(config)
	if err != nil {
		return nil
	}
	list, err := core.Namespaces().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil
	}
	for _, namespace := range list.Items {
		names = append(names, namespace.Name)
	}
	return names
}
