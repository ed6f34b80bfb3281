package webhook

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"
	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
)

const (
	maxClients   = 256
	maxRedirects = 3

	tokenKey, authorityKey = "token", "ca.crt"
)

// identity is all that makes one hook's connections unfit for another.
type identity struct{ authorities, certificate, key string }

func newTransport(secrets client.Reader, clock clock.PassiveClock) *transport {
	return &transport{secrets: secrets, clock: clock, clients: lru.New(maxClients)}
}

// authenticate puts a hook's credentials on a request, and gives the client to send it with.
func (t *transport) authenticate(ctx context.Context, hook *api.Hook, post *http.Request) (*http.Client, error) {
	if hook.SecretRef == nil {
		return t.clientFor(identity{authorities: hook.CABundle})
	}
	key := client.ObjectKey{Namespace: cmp.Or(hook.SecretRef.Namespace, api.SystemNamespace), Name: hook.SecretRef.Name}
	var secret corev1.Secret
	if err := t.secrets.Get(ctx, key, &secret); err != nil {
		return nil, fmt.Errorf("the Secret %s in its secretRef cannot be read: %w", key, err)
	}
	// A value that was made from a file usually ends in a line break.
	text := func(key string) string { return strings.TrimRight(string(secret.Data[key]), "\r\n") }
	token, username := strings.TrimSpace(text(tokenKey)), text(corev1.BasicAuthUsernameKey)
	who := identity{strings.TrimSpace(hook.CABundle + "\n" + text(authorityKey)), text(corev1.TLSCertKey), text(corev1.TLSPrivateKeyKey)}
	switch {
	case token != "" && username != "":
		return nil, fmt.Errorf("the Secret %s has both a token and a username; keep one", key)
	case token != "":
		post.Header.Set("Authorization", "Bearer "+token)
	case username != "":
		post.SetBasicAuth(username, text(corev1.BasicAuthPasswordKey))
	case who.certificate+who.key+text(authorityKey) == "":
		return nil, fmt.Errorf("the Secret %s has none of token, username, tls.crt and ca.crt; add one, or remove secretRef", key)
	}
	sender, err := t.clientFor(who)
	if err != nil {
		return nil, fmt.Errorf("the Secret %s: %w", key, err)
	}
	return sender, nil
}

func (t *transport) clientFor(who identity) (*http.Client, error) {
	cached, _ := t.clients.Get(who)
	if sender, known := cached.(*http.Client); known {
		return sender, nil
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if who.authorities != "" {
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM([]byte(who.authorities)) {
			return nil, errors.New("ca.crt holds no certificate; give PEM text")
		}
	}
	if who.certificate+who.key != "" {
		pair, err := tls.X509KeyPair([]byte(who.certificate), []byte(who.key))
		if err != nil {
			return nil, fmt.Errorf("tls.crt and tls.key are no pair: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	// Connections of a client that is dropped close once they are idle for long enough.
	sender := &http.Client{CheckRedirect: staysOnServer, Transport: &http.Transport{
		Proxy: http.ProxyFromEnvironment, TLSClientConfig: config, ForceAttemptHTTP2: true, IdleConnTimeout: time.Minute, MaxIdleConnsPerHost: 16,
	}}
	t.clients.Add(who, sender)
	return sender, nil
}

// staysOnServer follows the redirect with which some frameworks add a slash, and none that would carry the request elsewhere.
func staysOnServer(next *http.Request, earlier []*http.Request) error {
	if first := earlier[0].URL; len(earlier) > maxRedirects || next.Method != http.MethodPost || next.URL.Scheme != first.Scheme || next.URL.Host != first.Host {
		return http.ErrUseLastResponse
	}
	return nil
}
