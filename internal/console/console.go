// Package console serves Troth's web pages: the catalog, a form for each Promise, requests, and the fleet.
// It stores nothing, and makes every call to the API server as the user whose page it is.
package console

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"golang.org/x/sync/semaphore"
	utilcache "k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/rest"

	"github.com/troth-platform/troth/internal/console/signin"
)

const (
	// pageTimeout bounds the calls behind one page, of which maxPages are made at once. Others wait their turn.
	pageTimeout = 30 * time.Second
	maxPages    = 16
	// maxRedraws is the same for event streams, so that they cannot keep pages waiting.
	maxRedraws   = 8
	maxPostBytes = 8 << 20
	// A user's client is kept for clientLife, with what it has learnt of the API's kinds.
	clientLife = time.Minute
	maxClients = 1000
)

// Options say whose console it is.
type Options struct {
	// Config reaches the platform. With SignIn its credentials are not used.
	Config *rest.Config
	// Namespace is shown until the user chooses another.
	Namespace string
	// LocalDir is the folder of the platform's local executor, if that is on this machine.
	LocalDir string
	// SignIn has each user sign in. Without it every visitor is the user of Config, so only this machine is served.
	SignIn *signin.Config
}

type server struct {
	Options
	// provider is nil on a console with no sign-in, whose forms quote csrf.
	provider *signin.Provider
	csrf     string
	// clients are by bearer token.
	clients                *utilcache.LRUExpireCache
	pageTurns, redrawTurns *semaphore.Weighted
	streams                streams
}

// Listen refuses to offer a console with no sign-in to other machines.
func Listen(address string, options Options) (net.Listener, error) {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return nil, fmt.Errorf("--listen %q must be a host and a port, as in 127.0.0.1:8484", address)
	}
	if options.SignIn == nil && !signin.IsLoopback(host) {
		return nil, fmt.Errorf("--listen %s would lend your rights to whoever can reach it; use a loopback address, or have users sign in with --oidc-issuer", address)
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --listen", err)
	}
	return listener, nil
}

// New gives the console's handler.
func New(ctx context.Context, options Options) (_ http.Handler, err error) {
	s := &server{
		Options: options, csrf: rand.Text(), clients: utilcache.NewLRUExpireCache(maxClients),
		pageTurns: semaphore.NewWeighted(maxPages), redrawTurns: semaphore.NewWeighted(maxRedraws),
	}
	if options.SignIn != nil {
		if s.provider, err = signin.Discover(ctx, options.SignIn); err != nil {
			return nil, err
		}
	}
	return s.guard(s.routes()), nil
}

// Serve runs a handler until ctx ends, which also ends its event streams.
func Serve(ctx context.Context, listener net.Listener, handler http.Handler) error {
	served := &http.Server{Handler: handler, ReadHeaderTimeout: pageTimeout, IdleTimeout: 4 * pageTimeout, BaseContext: func(net.Listener) context.Context { return ctx }}
	defer context.AfterFunc(ctx, func() { _ = served.Close() })()
	if err := served.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (s *server) routes() http.Handler {
	const one = "/requests/{promise}/{namespace}/{name}"
	mux := http.NewServeMux()
	for pattern, show := range map[string]func(*visit) error{
		"GET /{$}":                  (*visit).catalog,
		"GET /new/{promise}":        (*visit).create,
		"POST /new/{promise}":       (*visit).create,
		"GET /requests":             (*visit).requests,
		"GET " + one:                (*visit).subject,
		"GET " + one + "/edit":      (*visit).edit,
		"POST " + one + "/edit":     (*visit).edit,
		"GET " + one + "/{action}":  (*visit).confirm,
		"POST " + one + "/{action}": (*visit).act,
		"GET /promises":             (*visit).promises,
		"GET /promises/{name}":      (*visit).subject,
		"GET /workers":              (*visit).workers,
		"GET /stores":               (*visit).stores,
		"GET /namespaces":           (*visit).namespaces,
		"/":                         func(*visit) error { return errNoPage },
	} {
		mux.Handle(pattern, s.visited(inTurn(s.pageTurns, show)))
	}
	mux.Handle("GET "+one+"/events", s.visited((*visit).stream))
	mux.Handle("GET /promises/{name}/events", s.visited((*visit).stream))
	mux.Handle("GET /assets/", assetHandler())
	if s.provider != nil {
		// The guard has checked its origin, and it must work while the provider is down.
		mux.Handle("POST /auth/sign-out", s.anonymous((*visit).signOut))
		mux.Handle("GET /auth/sign-in", s.anonymous((*visit).signIn))
		mux.Handle("GET "+signin.CallbackPath, s.anonymous((*visit).signedIn))
	}
	return mux
}
