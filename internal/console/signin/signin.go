// Package signin signs a browser's user in with OpenID Connect, and gives the ID token with which the console acts as them.
// A session lives in an encrypted cookie, so any replica with the same key can serve it.
package signin

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"
	"golang.org/x/sync/singleflight"
	utilcache "k8s.io/apimachinery/pkg/util/cache"
)

// CallbackPath is where the provider sends a browser back to.
const CallbackPath = "/auth/callback"

const (
	providerTimeout = 15 * time.Second
	// attemptLife is how long a user may spend at the provider, and sessionLife how long a sign-in lasts.
	attemptLife = 10 * time.Minute
	sessionLife = 12 * time.Hour
	// A token is renewed renewalMargin before it expires. A renewal is remembered for the browser's other requests, since a refresh token may work only once.
	renewalMargin, renewalMemory = 20 * time.Second, 15 * time.Second
	maxRenewals                  = 1000
)

// ErrSignedOut means that a request has no session, or one that has ended.
var ErrSignedOut = errors.New("not signed in")

// Config names a provider, and the console as its client.
type Config struct {
	// URL is the console's, as browsers reach it.
	URL              string
	Issuer, ClientID string
	// ClientSecret is empty for a public client.
	ClientSecret string
	// Scopes are asked for beside openid. By default they are the usual ones that the provider offers.
	Scopes []string
	// CA, in PEM, is trusted for the provider in place of the system's.
	CA []byte
	// SessionKey encrypts the cookies. Without one, sessions end with the process.
	SessionKey []byte
}

// Check refuses what could never work, without asking the provider.
func (c *Config) Check() error {
	address, err := url.Parse(c.URL)
	switch {
	case c.URL == "" || c.Issuer == "" || c.ClientID == "":
		return errors.New("signing in needs --console-url, --oidc-issuer and --oidc-client-id")
	case err != nil || address.Hostname() == "" || strings.TrimSuffix(c.URL, "/") != address.Scheme+"://"+address.Host:
		return fmt.Errorf("--console-url %q must be a scheme and a host alone, as in https://console.example.com", c.URL)
	case address.Scheme != "https" && (address.Scheme != "http" || !IsLoopback(address.Hostname())):
		return fmt.Errorf("--console-url %q must start with https, since a session's cookie is a credential; only localhost may use http", c.URL)
	case !strings.HasPrefix(c.Issuer, "https://"):
		return fmt.Errorf("--oidc-issuer %q must start with https, as the API server requires", c.Issuer)
	case len(c.CA) > 0 && !x509.NewCertPool().AppendCertsFromPEM(c.CA):
		return errors.New("--oidc-ca-file holds no certificate in PEM")
	case len(c.SessionKey) > 0 && len(c.SessionKey) < minKeyBytes:
		return fmt.Errorf("--session-key-file must hold at least %d random bytes", minKeyBytes)
	}
	return nil
}

// RedirectURL is what the provider must allow for the client.
func (c *Config) RedirectURL() string { return strings.TrimSuffix(c.URL, "/") + CallbackPath }

// IsLoopback reports whether a host can only be this machine.
func IsLoopback(host string) bool {
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}

// Session is a signed-in user.
type Session struct {
	// User is their name to the API server, which takes IDToken as a bearer token.
	User         string    `json:"user"`
	IDToken      string    `json:"id"`
	Expiry       time.Time `json:"expiry"`
	RefreshToken string    `json:"refresh,omitempty"`
	// CSRF is what their forms must quote.
	CSRF string    `json:"csrf"`
	Ends time.Time `json:"ends"`
}

// attempt is a sign-in that is under way.
type attempt struct {
	Nonce, Verifier string
	// Next is the page that was asked for.
	Next string
	Ends time.Time
}

// Provider is one that has answered.
type Provider struct {
	// Host is the console's.
	Host string

	oauth    oauth2.Config
	verifier *oidc.IDTokenVerifier
	client   *http.Client
	jar      *jar
	renewing singleflight.Group
	renewed  *utilcache.LRUExpireCache
}

// Discover asks the issuer for its endpoints.
func Discover(ctx context.Context, config *Config) (*Provider, error) {
	if err := config.Check(); err != nil {
		return nil, err
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	if len(config.CA) > 0 {
		transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
		transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(config.CA)
	}
	address, _ := url.Parse(config.URL) // Check has.
	p := &Provider{Host: address.Host, client: &http.Client{Transport: transport, Timeout: providerTimeout}, renewed: utilcache.NewLRUExpireCache(maxRenewals)}
	var offered struct {
		Scopes []string `json:"scopes_supported"`
	}
	issuer, err := oidc.NewProvider(p.context(ctx), config.Issuer)
	if err == nil {
		err = issuer.Claims(&offered)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use the OIDC provider %s: %w; check --oidc-issuer and --oidc-ca-file", config.Issuer, err)
	}
	p.verifier = issuer.Verifier(&oidc.Config{ClientID: config.ClientID})
	p.oauth = oauth2.Config{
		ClientID: config.ClientID, ClientSecret: config.ClientSecret, Endpoint: issuer.Endpoint(),
		RedirectURL: config.RedirectURL(), Scopes: scopes(config.Scopes, offered.Scopes),
	}
	p.jar, err = newJar(config.SessionKey, address.Scheme == "https")
	return p, err
}

func scopes(asked, offered []string) []string {
	if len(asked) == 0 {
		asked = slices.DeleteFunc([]string{"email", "profile", "groups", oidc.ScopeOfflineAccess}, func(scope string) bool { return !slices.Contains(offered, scope) })
	}
	return append([]string{oidc.ScopeOpenID}, slices.DeleteFunc(slices.Clone(asked), func(scope string) bool { return scope == oidc.ScopeOpenID })...)
}

func (p *Provider) context(ctx context.Context) context.Context {
	return oidc.ClientContext(ctx, p.client)
}

// Begin sends a browser to the provider. next must be a path of the console's.
func (p *Provider) Begin(w http.ResponseWriter, r *http.Request, next string) error {
	state, begun := rand.Text(), attempt{Nonce: rand.Text(), Verifier: oauth2.GenerateVerifier(), Next: next, Ends: time.Now().Add(attemptLife)}
	// Each tab has a cookie of its own.
	if err := p.jar.put(w, r, attemptCookie+state, begun, begun.Ends); err != nil {
		return err
	}
	http.Redirect(w, r, p.oauth.AuthCodeURL(state, oidc.Nonce(begun.Nonce), oauth2.S256ChallengeOption(begun.Verifier)), http.StatusSeeOther)
	return nil
}

// Finish takes a browser back from the provider, and gives the page that it had asked for. identify says whom the API server takes a token for.
func (p *Provider) Finish(w http.ResponseWriter, r *http.Request, identify func(token string) (string, error)) (next string, _ error) {
	var begun attempt
	query := r.URL.Query()
	if !p.jar.get(r, attemptCookie+query.Get("state"), &begun) || time.Now().After(begun.Ends) {
		return "", errors.New("this sign-in was not begun in this browser, or took too long")
	}
	p.jar.drop(w, r, attemptCookie+query.Get("state"), 0)
	if refusal := query.Get("error"); refusal != "" {
		return "", fmt.Errorf("the provider refused: %s", cmp.Or(query.Get("error_description"), refusal))
	}
	ctx := p.context(r.Context())
	granted, err := p.oauth.Exchange(ctx, query.Get("code"), oauth2.VerifierOption(begun.Verifier))
	if err != nil {
		return "", fmt.Errorf("the provider gave no token: %w", withoutBody(err))
	}
	session := Session{CSRF: rand.Text(), Ends: time.Now().Add(sessionLife)}
	token, err := p.adopt(ctx, &session, granted)
	if err != nil {
		return "", err
	}
	if subtle.ConstantTimeCompare([]byte(token.Nonce), []byte(begun.Nonce)) != 1 {
		return "", errors.New("the provider's token is for another sign-in")
	}
	if session.User, err = identify(session.IDToken); err != nil {
		return "", err
	}
	return begun.Next, p.jar.put(w, r, sessionCookie, session, session.Ends)
}

func (p *Provider) adopt(ctx context.Context, session *Session, granted *oauth2.Token) (*oidc.IDToken, error) {
	raw, _ := granted.Extra("id_token").(string)
	token, err := p.verifier.Verify(ctx, raw)
	if err != nil {
		return nil, fmt.Errorf("the provider gave no valid ID token: %w", err)
	}
	session.IDToken, session.Expiry, session.RefreshToken = raw, token.Expiry, granted.RefreshToken
	return token, nil
}

// withoutBody keeps a provider's reply, which may quote a credential, out of a page.
func withoutBody(err error) error {
	if refusal, refused := errors.AsType[*oauth2.RetrieveError](err); refused {
		return errors.New(strings.TrimSpace(refusal.Response.Status + " " + refusal.ErrorCode))
	}
	return err
}

// Session gives a request's, and renews its token if that is about to expire. The error is ErrSignedOut unless trying again may help.
func (p *Provider) Session(w http.ResponseWriter, r *http.Request) (Session, error) {
	var session Session
	if !p.jar.get(r, sessionCookie, &session) || time.Now().After(session.Ends) {
		return Session{}, ErrSignedOut
	}
	left := time.Until(session.Expiry)
	if left > renewalMargin {
		return session, nil
	}
	renewed, err := p.renew(r.Context(), session)
	switch {
	case err == nil:
		return renewed, p.jar.put(w, r, sessionCookie, renewed, renewed.Ends)
	case left > 0:
		return session, nil
	}
	return Session{}, err
}

func (p *Provider) renew(ctx context.Context, session Session) (Session, error) {
	if session.RefreshToken == "" {
		return Session{}, ErrSignedOut
	}
	key := session.CSRF + session.IDToken
	renewed, err, _ := p.renewing.Do(key, func() (any, error) {
		if renewed, known := p.renewed.Get(key); known {
			return renewed, nil
		}
		// A browser that goes away must not cost its other tabs the refresh token.
		ctx := p.context(context.WithoutCancel(ctx))
		granted, err := p.oauth.TokenSource(ctx, &oauth2.Token{RefreshToken: session.RefreshToken}).Token()
		if refusal, refused := errors.AsType[*oauth2.RetrieveError](err); refused && refusal.Response.StatusCode < http.StatusInternalServerError &&
			refusal.Response.StatusCode != http.StatusTooManyRequests {
			return Session{}, ErrSignedOut
		} else if err != nil {
			return Session{}, fmt.Errorf("cannot renew your sign-in: %w", withoutBody(err))
		}
		if _, err := p.adopt(ctx, &session, granted); err != nil {
			return Session{}, fmt.Errorf("%w: %w", ErrSignedOut, err)
		}
		p.renewed.Add(key, session, renewalMemory)
		return session, nil
	})
	return renewed.(Session), err
}

// SignOut removes a browser's session.
func (p *Provider) SignOut(w http.ResponseWriter, r *http.Request) {
	p.jar.drop(w, r, sessionCookie, 0)
}
