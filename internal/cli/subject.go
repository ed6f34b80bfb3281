package cli

import (
	"context"
	"errors"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"github.com/troth-platform/troth/internal/caller"
	"github.com/troth-platform/troth/internal/catalog"
	"github.com/troth-platform/troth/internal/request"
	"github.com/troth-platform/troth/internal/sandbox"
)

// platformSession is a connection to a platform, with its catalog.
type platformSession struct {
	*caller.Client
	catalog *catalog.Source
	// namespace is empty with -A.
	namespace string
}

func (c *clusterFlags) open() (*platformSession, error) {
	config, err := c.config()
	if err != nil {
		return nil, err
	}
	return c.openWith(config)
}

func (c *clusterFlags) openWith(config *rest.Config) (_ *platformSession, err error) {
	session := &platformSession{}
	if session.namespace, err = c.namespace(); err != nil {
		return nil, err
	}
	if session.Client, err = caller.Connect(config); err != nil {
		return nil, err
	}
	session.LocalDir = c.runsDir(config)
	session.catalog = &catalog.Source{Client: session.Client, Namespace: session.namespace}
	return session, nil
}

// runsDir is the local executor's folder, if the cluster is a sandbox's platform.
func (c *clusterFlags) runsDir(config *rest.Config) string {
	// A sandbox's kubeconfig lies in its folder.
	dirs := []string{".sandbox", filepath.Dir(*c.flags.KubeConfig)}
	for _, file := range c.flags.ToRawKubeConfigLoader().ConfigAccess().GetLoadingPrecedence() {
		dirs = append(dirs, filepath.Dir(file))
	}
	return sandbox.RunsDir(config.Host, dirs...)
}

// splitSubject takes KIND/NAME, or the two apart.
func splitSubject(args []string) (kind, name string, ok bool) {
	parts := strings.Split(strings.Join(args, "/"), "/")
	if len(parts) != 2 {
		return "", "", false
	}
	return parts[0], parts[1], parts[0] != "" && parts[1] != ""
}

func oneSubject(command *cobra.Command, args []string) error {
	_, name, ok := splitSubject(args)
	if !ok {
		return misuse(command, "give one request as KIND/NAME, which troth get lists, or promise/NAME")
	}
	return request.CheckName(name)
}

func (p *platformSession) address(ctx context.Context, kind, name string) (request.Address, error) {
	if request.IsPromiseWord(kind) {
		return request.PromiseAddress(name), nil
	}
	offer, err := p.catalog.FindKind(ctx, kind)
	if err != nil {
		return request.Address{}, err
	}
	if p.namespace == "" {
		return request.Address{}, errors.New("a name means something only in one namespace; give -n in place of -A")
	}
	return request.AddressOf(offer, p.namespace, name), nil
}

// subject reads what the arguments name, which oneSubject has accepted.
func (c *clusterFlags) subject(ctx context.Context, args []string) (*platformSession, *request.Subject, error) {
	session, err := c.open()
	if err != nil {
		return nil, nil, err
	}
	kind, name, _ := splitSubject(args)
	address, err := session.address(ctx, kind, name)
	if err != nil {
		return nil, nil, err
	}
	subject, err := request.Get(ctx, session.Client, address)
	return session, subject, err
}

// completionWith is completion for what needs the catalog.
func (c *clusterFlags) completionWith(suggest func(ctx context.Context, session *platformSession, args []string, typed string) []string) cobra.CompletionFunc {
	return c.completion(func(ctx context.Context, config *rest.Config, args []string, typed string) []string {
		session, err := c.openWith(config)
		if err != nil {
			return nil
		}
		return suggest(ctx, session, args, typed)
	})
}

// offers gives none if the catalog cannot be read.
func (p *platformSession) offers(ctx context.Context) []catalog.Offer {
	if all, err := p.catalog.All(ctx); err == nil {
		return all.Items
	}
	return nil
}

func completePromises(ctx context.Context, session *platformSession, args []string, _ string) (words []string) {
	if len(args) > 0 {
		return nil
	}
	for _, offer := range session.offers(ctx) {
		words = append(words, offer.Name+"\t"+offer.Description)
	}
	return words
}

// completeKindThenName is for a kind and a name as two arguments.
func completeKindThenName(ctx context.Context, session *platformSession, args []string, _ string) (words []string) {
	if len(args) == 0 {
		for _, offer := range session.offers(ctx) {
			if offer.Kind != "" {
				words = append(words, request.AddressOf(&offer, "", "").Word+"\t"+offer.Description)
			}
		}
	} else if address, err := session.address(ctx, args[0], ""); err == nil && len(args) == 1 {
		words = request.Names(ctx, session.Client, address)
	}
	return words
}

// completeSubjects is for KIND/NAME.
func completeSubjects(ctx context.Context, session *platformSession, args []string, typed string) []string {
	kind, _, slashed := strings.Cut(typed, "/")
	if len(args) > 0 {
		return completeKindThenName(ctx, session, args, typed)
	}
	if slashed {
		words := completeKindThenName(ctx, session, []string{kind}, "")
		for i := range words {
			words[i] = kind + "/" + words[i]
		}
		return words
	}
	words := completeKindThenName(ctx, session, nil, "")
	for i := range words {
		words[i] = strings.Replace(words[i], "\t", "/\t", 1)
	}
	return append(words, request.PromiseWord+"/\tA Promise itself")
}
