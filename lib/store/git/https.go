package git

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/store/internal/remote"
)

const (
	refsPath     = "/info/refs"
	maxRedirects = 5
)

// ErrMayNotPush means that the credentials are known to the server, and allow no writing.
var ErrMayNotPush = errors.New("nothing can be written")

// httpsServer speaks Git's smart HTTP protocol.
type httpsServer struct {
	client        *http.Client
	url, username string
	login         login
}

// login gives the password of each request.
type login interface {
	password(ctx context.Context) (string, error)
	// refused is told when the server has turned the password down, and gives advice.
	refused() string
	// grant says how to give the right to "read" or to "push".
	grant(right string) string
}

type fixedPassword string

func (p fixedPassword) password(context.Context) (string, error) { return string(p), nil }

func (fixedPassword) refused() string {
	return `authentication failed, so check "username" and "password" in the Secret`
}

func (fixedPassword) grant(right string) string {
	return "give the Secret's user the right to " + right
}

// newHTTPSServer never quotes the address in an error, since it may hold credentials.
func newHTTPSServer(address, method string, secret remote.Secret, skipVerify bool) (server, string, error) {
	parsed, err := url.Parse(address)
	if err == nil && parsed.Scheme == "http" {
		return nil, "", errors.New("spec.url starts with http://, which would send the password unencrypted; use https://")
	}
	if err != nil || parsed.Scheme != "https" || parsed.Hostname() == "" ||
		strings.ContainsAny(address, "?#") || strings.Contains(parsed.Path, "@") {
		return nil, "", fmt.Errorf("spec.url must be https://host/path for authMethod %s; correct it, or set authMethod to ssh", method)
	}
	transport, err := remote.Transport(secret, skipVerify)
	if err != nil {
		return nil, "", err
	}
	const tokenUser = "x-access-token"
	h := &httpsServer{client: &http.Client{Transport: transport, CheckRedirect: checkRedirect}, username: cmp.Or(secret.Get("username"), parsed.User.Username())}
	if method == api.AuthGitHubApp {
		h.username = tokenUser
		h.login, err = newGitHubApp(parsed, secret, h.client)
	} else {
		h.login, err = fixedPassword(secret.Get("password")), secret.Require(method, "password")
	}
	if h.username == "" && strings.Contains(address, "github") {
		h.username = tokenUser
	}
	parsed.User = nil
	h.url = strings.TrimRight(parsed.String(), "/")
	return h, h.url, err
}

// checkRedirect follows a repository that was renamed, but takes the password to no other server.
func checkRedirect(next *http.Request, via []*http.Request) error {
	first := via[0]
	if first.Method != http.MethodGet || len(via) > maxRedirects || next.URL.Scheme != "https" ||
		next.URL.Host != first.URL.Host || !strings.HasSuffix(next.URL.Path, refsPath) {
		return http.ErrUseLastResponse
	}
	return nil
}

func (h *httpsServer) connect(ctx context.Context, service string) (connection, error) {
	response, err := h.do(ctx, http.MethodGet, h.url+refsPath+"?service="+service, service, nil) //nolint:bodyclose // The connection closes it.
	if err != nil {
		return nil, err
	}
	c := &httpsConnection{ReadCloser: response.Body, server: h, service: service}
	if !strings.HasPrefix(response.Header.Get("Content-Type"), "application/x-"+service+"-advertisement") {
		c.close()
		return nil, errors.New("the server's answer is not Git's; check that spec.url is the address to clone from")
	}
	final := *response.Request.URL
	final.RawQuery = ""
	c.url = strings.TrimSuffix(final.String(), refsPath)
	return c, nil
}

func (h *httpsServer) do(ctx context.Context, method, address, service string, body []byte) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	password, err := h.login.password(ctx)
	if err != nil {
		return nil, err
	}
	request.SetBasicAuth(h.username, password)
	// Some servers speak the protocol only to agents whose name starts with git/.
	request.Header.Set("User-Agent", "git/1.0 ("+capability.DefaultAgent()+")")
	if method == http.MethodPost {
		request.Header.Set("Content-Type", "application/x-"+service+"-request")
		request.Header.Set("Accept", "application/x-"+service+"-result")
	}
	response, err := h.client.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		_ = response.Body.Close()
		return nil, h.statusError(response.StatusCode, service)
	}
	return response, nil
}

// statusError leaves out the answer's body, which may hold request ids or echo credentials.
func (h *httpsServer) statusError(status int, service string) error {
	advice := "check the server"
	switch {
	case status == http.StatusUnauthorized:
		advice = h.login.refused()
	case status == http.StatusForbidden && service == receivePack:
		return fmt.Errorf("the server answered %d %s, so %w; %s", status, http.StatusText(status), ErrMayNotPush, h.login.grant("push"))
	case status == http.StatusForbidden:
		advice = h.login.grant("read")
	case status == http.StatusNotFound:
		advice = "check spec.url, or " + h.login.grant("read")
	case status == http.StatusRequestEntityTooLarge:
		advice = "raise the server's limit on the size of a push"
	case status/100 == 3:
		advice = "set spec.url to the address that it redirects to"
	}
	return fmt.Errorf("the server answered %d %s; %s", status, http.StatusText(status), advice)
}

// httpsConnection reads the body of the latest response.
type httpsConnection struct {
	io.ReadCloser
	server       *httpsServer
	url, service string
}

func (c *httpsConnection) another() connection {
	return &httpsConnection{ReadCloser: http.NoBody, server: c.server, url: c.url, service: c.service}
}

func (c *httpsConnection) send(ctx context.Context, request []byte) error {
	c.close()
	response, err := c.server.do(ctx, http.MethodPost, c.url+"/"+c.service, c.service, request) //nolint:bodyclose // close closes it.
	if err != nil {
		return err
	}
	c.ReadCloser = response.Body
	return nil
}

// close reads the end of the body first, so that the next request needs no new handshake.
func (c *httpsConnection) close() {
	_, _ = io.CopyN(io.Discard, c, 4096)
	_ = c.Close()
}
