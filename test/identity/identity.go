// Package identity starts an OpenID Connect provider for Ginkgo suites. It signs in whoever is named, and holds its clients to the protocol.
package identity

import (
	"cmp"
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/oauth2"

	"github.com/troth-platform/troth/test/storeserver"
	"github.com/troth-platform/troth/test/testenv"
)

const (
	// ClientID is the audience that the API server accepts.
	ClientID = "kubernetes"
	// UserPrefix starts the API server's name for each user.
	UserPrefix = "oidc:"
	keyID      = "only"
)

// Provider is a running one.
type Provider struct {
	Issuer string
	// Authority is its certificate in PEM, which CAFile holds too.
	Authority []byte
	CAFile    string
	// Secret is that of every client, and SecretFile holds it.
	Secret, SecretFile string

	key *rsa.PrivateKey
	mu  sync.Mutex
	// grants are by code or refresh token, each of which works once.
	grants map[string]grant
	users  map[string]User
}

// User says what a user's tokens are like. The zero one has tokens that last an hour.
type User struct {
	Groups []string
	Life   time.Duration
	// Barred refuses their refresh tokens.
	Barred bool
}

type grant struct{ user, client, nonce, challenge, redirect string }

type claims struct {
	Issuer   string   `json:"iss"`
	Audience string   `json:"aud"`
	Subject  string   `json:"sub"`
	Expiry   int64    `json:"exp"`
	ID       string   `json:"jti"`
	Nonce    string   `json:"nonce,omitempty"`
	Groups   []string `json:"groups,omitempty"`
}

// Start runs one until the calling Ginkgo node ends.
func Start(options ...storeserver.Option) *Provider {
	GinkgoHelper()
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	Expect(err).NotTo(HaveOccurred())
	dir := GinkgoT().TempDir()
	p := &Provider{
		CAFile: filepath.Join(dir, "ca.crt"), Secret: rand.Text(), SecretFile: filepath.Join(dir, "secret"),
		key: key, grants: map[string]grant{}, users: map[string]User{},
	}
	published := &oidctest.Server{PublicKeys: []oidctest.PublicKey{{PublicKey: key.Public(), KeyID: keyID, Algorithm: oidc.RS256}}}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /auth", p.authorize)
	mux.HandleFunc("POST /token", p.token)
	var address string
	address, p.Authority = storeserver.ServeHTTPS(mux, options...)
	p.Issuer = "https://" + address
	published.SetIssuer(p.Issuer)
	mux.Handle("/", published)
	Expect(os.WriteFile(p.CAFile, p.Authority, 0o600)).To(Succeed())
	Expect(os.WriteFile(p.SecretFile, []byte(p.Secret+"\r\n"), 0o600)).To(Succeed())
	return p
}

// Trust has an API server accept its tokens.
func (p *Provider) Trust() []testenv.Flag {
	return []testenv.Flag{
		{Name: "oidc-issuer-url", Value: p.Issuer}, {Name: "oidc-client-id", Value: ClientID}, {Name: "oidc-ca-file", Value: p.CAFile},
		{Name: "oidc-username-prefix", Value: UserPrefix}, {Name: "oidc-groups-claim", Value: "groups"},
	}
}

// Args are those with which troth console and troth install name it.
func (p *Provider) Args(consoleURL string) []string {
	return []string{"--console-url", consoleURL, "--oidc-issuer", p.Issuer, "--oidc-client-id", ClientID, "--oidc-client-secret-file", p.SecretFile, "--oidc-ca-file", p.CAFile}
}

// Set holds for the tokens that a user is given from now on.
func (p *Provider) Set(name string, user User) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.users[name] = user
}

// authorize stays on its page until the query has the name of a user.
func (p *Provider) authorize(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	query := r.URL.Query()
	if !query.Has("user") {
		return
	}
	code := rand.Text()
	p.grants[code] = grant{query.Get("user"), query.Get("client_id"), query.Get("nonce"), query.Get("code_challenge"), query.Get("redirect_uri")}
	http.Redirect(w, r, query.Get("redirect_uri")+"?"+url.Values{"code": {code}, "state": {query.Get("state")}}.Encode(), http.StatusSeeOther)
}

func (p *Provider) token(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	proof := r.PostFormValue("code") + r.PostFormValue("refresh_token")
	granted, known := p.grants[proof]
	delete(p.grants, proof)
	user := p.users[granted.user]
	client, secret, _ := r.BasicAuth()
	valid := known && client == granted.client && secret == p.Secret
	if r.PostFormValue("grant_type") == "refresh_token" {
		valid = valid && granted.redirect == "" && !user.Barred
	} else {
		valid = valid && r.PostFormValue("redirect_uri") == granted.redirect && oauth2.S256ChallengeFromVerifier(r.PostFormValue("code_verifier")) == granted.challenge
	}
	reply := map[string]string{"error": "invalid_grant"}
	if valid {
		payload, _ := json.Marshal(claims{p.Issuer, client, granted.user, time.Now().Add(cmp.Or(user.Life, time.Hour)).Unix(), rand.Text(), granted.nonce, user.Groups}) //nolint:errchkjson // It is text and numbers.
		reply = map[string]string{"access_token": rand.Text(), "refresh_token": rand.Text(), "id_token": oidctest.SignIDToken(p.key, keyID, oidc.RS256, string(payload))}
		p.grants[reply["refresh_token"]] = grant{user: granted.user, client: client}
	} else {
		w.WriteHeader(http.StatusBadRequest)
	}
	_ = json.NewEncoder(w).Encode(reply) //nolint:errchkjson // The client has gone.
}
