package cli

import (
	"bytes"
	"cmp"
	"fmt"
	"net"
	"os"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/troth-platform/troth/internal/console"
	"github.com/troth-platform/troth/internal/console/signin"
)

// signInFlags name an OIDC provider, for troth console and troth install.
type signInFlags struct {
	config                      signin.Config
	secretFile, caFile, keyFile string
}

func addSignInFlags(flags *pflag.FlagSet) *signInFlags {
	f := &signInFlags{}
	flags.StringVar(&f.config.URL, "console-url", "", "the `URL` at which browsers reach a console with sign-in")
	flags.StringVar(&f.config.Issuer, "oidc-issuer", "", "the `URL` of the OIDC provider, which the API server must trust too")
	flags.StringVar(&f.config.ClientID, "oidc-client-id", "", "the console's client `id`, which must be an audience that the API server accepts")
	flags.StringVar(&f.secretFile, "oidc-client-secret-file", "", "the `file` that holds the client's secret, unless it is a public client")
	flags.StringVar(&f.caFile, "oidc-ca-file", "", "a `file` of certificates to trust for the provider (default: the system's)")
	flags.StringSliceVar(&f.config.Scopes, "oidc-scopes", nil, "the `scopes` to ask for (default: those of email, profile, groups and offline_access that the provider offers)")
	return f
}

// read gives nil if no flag was given.
func (f *signInFlags) read() (*signin.Config, error) {
	config := f.config
	if config.URL+config.Issuer+config.ClientID+f.secretFile+f.caFile+f.keyFile == "" && config.Scopes == nil {
		return nil, nil
	}
	var secret []byte
	for _, file := range []struct {
		path string
		into *[]byte
	}{{f.secretFile, &secret}, {f.caFile, &config.CA}, {f.keyFile, &config.SessionKey}} {
		if file.path == "" {
			continue
		}
		content, err := os.ReadFile(file.path)
		if err != nil {
			return nil, err
		}
		*file.into = bytes.TrimSpace(bytes.TrimPrefix(content, []byte("\uFEFF")))
	}
	config.ClientSecret = string(secret)
	return &config, config.Check()
}

func newConsoleCommand() *cobra.Command {
	var address, localDir, podCA string
	command := &cobra.Command{
		Use:   "console",
		Short: "Serve the catalog, forms, requests and the fleet to a browser",
		Long: `Serve Troth's web console, with the rights of your kubeconfig, to this machine only.
With the OIDC flags each user signs in and acts as themselves, and any address may be served.
troth install --console runs it that way in the cluster.`,
		Example: `  troth console
  troth console --listen 127.0.0.1:9000 -n shop`,
		Args: cobra.NoArgs,
	}
	cluster, flags := addClusterFlags(command, oneNamespace), command.Flags()
	signIn := addSignInFlags(flags)
	flags.StringVar(&address, "listen", "127.0.0.1:8484", "the `address` to serve on")
	flags.StringVar(&localDir, "local-dir", "", "the `folder` of a manager's local executor (default: that of the sandbox, if the cluster is one)")
	flags.StringVar(&signIn.keyFile, "session-key-file", "", "a `file` with the key of the sessions' cookies (default: sessions end with the process)")
	flags.StringVar(&podCA, "in-cluster-ca-file", "", "in a pod with no token, reach its own API server, whose CA this `file` holds")
	command.RunE = func(command *cobra.Command, _ []string) (err error) {
		options := console.Options{Namespace: metav1.NamespaceDefault}
		if options.SignIn, err = signIn.read(); err != nil {
			return err
		}
		if podCA != "" {
			log.SetLogger(logr.Discard())
			options.Config = &rest.Config{
				Host: "https://" + net.JoinHostPort(os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT")), TLSClientConfig: rest.TLSClientConfig{CAFile: podCA},
			}
		} else if options.Config, err = cluster.config(); err != nil {
			return err
		} else if options.Namespace, err = cluster.namespace(); err != nil {
			return err
		}
		// Its logs lie in files, which RBAC does not guard.
		if options.SignIn == nil {
			options.LocalDir = cmp.Or(localDir, cluster.runsDir(options.Config))
		} else if localDir != "" {
			return misuse(command, "--local-dir would show its logs to users with no right to them; leave it out with sign-in")
		}
		listener, err := console.Listen(address, options)
		if err != nil {
			return err
		}
		defer listener.Close()
		handler, err := console.New(command.Context(), options)
		if err != nil {
			return err
		}
		fmt.Fprintln(command.OutOrStdout(), "The console is at", cmp.Or(signIn.config.URL, "http://"+listener.Addr().String()))
		return console.Serve(command.Context(), listener, handler)
	}
	return command
}
