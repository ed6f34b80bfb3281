package release

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/manifest"
)

const (
	fetchTimeout = 10 * time.Second
	// maxBytes leaves room for comments and indentation above what an API server stores.
	maxBytes     = 8 << 20
	maxRedirects = 10

	authorizationKey = "authorizationHeader"
)

var (
	errRedirects = fmt.Errorf("it redirects more than %d times; use the final address", maxRedirects)
	errDowngrade = errors.New("it redirects from https to http, where the Promise could be altered; serve it over https")
)

// Fetch downloads the one Promise at a source. reader must be able to read any Secret, so it cannot be a cache.
// An error never holds the Authorization header, the URL's credentials or query, or a value from the reply.
func Fetch(ctx context.Context, reader client.Reader, source api.SourceReference) (*api.Promise, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	address, authorization, err := prepare(ctx, reader, source)
	if err != nil {
		return nil, err
	}
	content, err := download(ctx, address, authorization)
	if err != nil {
		return nil, fmt.Errorf("fetching %s: %w", shown(address), err)
	}
	promise, err := decode(content)
	if err != nil {
		return nil, fmt.Errorf("%s must hold exactly one Promise: %w", shown(address), err)
	}
	return promise, nil
}

// CheckSource says what would keep Fetch from starting, and contacts no source.
func CheckSource(ctx context.Context, reader client.Reader, source api.SourceReference) error {
	_, _, err := prepare(ctx, reader, source)
	return err
}

func prepare(ctx context.Context, reader client.Reader, source api.SourceReference) (address *url.URL, authorization string, err error) {
	address, err = url.Parse(strings.TrimSpace(source.URL))
	if err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		return nil, "", errors.New("spec.sourceRef.url must be an http or https address, such as https://example.com/promise.yaml")
	}
	authorization, err = readAuthorization(ctx, reader, source.SecretRef)
	return address, authorization, err
}

// shown is an address without the parts that may hold credentials.
func shown(address *url.URL) string {
	return (&url.URL{Scheme: address.Scheme, Host: address.Host, Path: address.Path}).String()
}

func readAuthorization(ctx context.Context, reader client.Reader, ref *corev1.SecretReference) (string, error) {
	if ref == nil {
		return "", nil
	}
	if ref.Name == "" || ref.Namespace == "" {
		return "", errors.New("spec.sourceRef.secretRef needs both a name and a namespace")
	}
	key := client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}
	var secret corev1.Secret
	if err := reader.Get(ctx, key, &secret); err != nil {
		return "", fmt.Errorf("reading Secret %s, which spec.sourceRef.secretRef names: %w", key, err)
	}
	// A Secret made from a file ends with a line break.
	value := strings.TrimSpace(strings.TrimPrefix(string(secret.Data[authorizationKey]), "\ufeff"))
	if value == "" || strings.ContainsFunc(value, unicode.IsControl) {
		return "", fmt.Errorf("the key %s of Secret %s must hold the whole Authorization header on one line, such as \"Bearer <token>\"", authorizationKey, key)
	}
	return value, nil
}

func download(ctx context.Context, address *url.URL, authorization string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, explain(err)
	}
	if authorization != "" {
		request.Header.Set("Authorization", authorization)
	}
	reply, err := (&http.Client{CheckRedirect: checkRedirect}).Do(request)
	if err != nil {
		return nil, explain(err)
	}
	defer reply.Body.Close()
	if code := reply.StatusCode; code != http.StatusOK {
		var wayOut string
		switch code {
		case http.StatusUnauthorized, http.StatusForbidden:
			wayOut = "; check the " + authorizationKey + " in the Secret that spec.sourceRef.secretRef names"
		case http.StatusNotFound:
			wayOut = "; check spec.sourceRef.url, and spec.sourceRef.secretRef if the file is private"
		}
		return nil, fmt.Errorf("the server answered %d %s%s", code, http.StatusText(code), wayOut)
	}
	content, err := io.ReadAll(io.LimitReader(reply.Body, maxBytes+1))
	if err != nil {
		return nil, explain(err)
	}
	if len(content) > maxBytes {
		return nil, fmt.Errorf("it is larger than %d MiB; let a Promise pipeline write large dependencies", maxBytes>>20)
	}
	return content, nil
}

// checkRedirect is stricter than net/http, which sends the header on to other ports and to subdomains, and the query as the Referer.
func checkRedirect(next *http.Request, earlier []*http.Request) error {
	switch {
	case len(earlier) > maxRedirects:
		return errRedirects
	case earlier[len(earlier)-1].URL.Scheme == "https" && next.URL.Scheme != "https":
		return errDowngrade
	}
	next.Header.Del("Referer")
	for _, request := range earlier {
		if !strings.EqualFold(request.URL.Host, next.URL.Host) {
			next.Header.Del("Authorization")
		}
	}
	return nil
}

// explain keeps only the errors that are known not to quote a URL or what the server sent.
func explain(err error) error {
	for _, own := range []error{errRedirects, errDowngrade, context.Canceled, http.ErrSchemeMismatch} {
		if errors.Is(err, own) {
			return own
		}
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("there was no complete answer in time (the limit is %s)", fetchTimeout)
	}
	if refused, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return refused
	}
	// Without the addresses, whose ports differ each time, a repeated failure leaves the status as it is.
	if network, ok := errors.AsType[*net.OpError](err); ok {
		if lookup, ok := errors.AsType[*net.DNSError](err); ok {
			return fmt.Errorf("the name %s cannot be resolved; check it, and the manager's DNS", lookup.Name)
		}
		return network.Err
	}
	return errors.New("the answer was cut short, or is not valid HTTP")
}

func decode(content []byte) (*api.Promise, error) {
	objects, err := manifest.Parse(map[string][]byte{"promise.yaml": content})
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s (is this the address of the raw file?)", strings.TrimPrefix(err.Error(), "promise.yaml, "))
	case len(objects) != 1:
		return nil, fmt.Errorf("it holds %d objects", len(objects))
	case objects[0].GroupVersionKind() != api.GroupVersion.WithKind(api.PromiseKind):
		return nil, fmt.Errorf("its object must have the apiVersion %s and the kind %s", api.GroupVersion, api.PromiseKind)
	}
	// Whatever status the file has is not ours to read.
	delete(objects[0].Object, "status")
	encoded, err := json.Marshal(objects[0].Object)
	if err != nil {
		return nil, err
	}
	var promise api.Promise
	if err := utiljson.Unmarshal(encoded, &promise); err != nil {
		if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			return nil, fmt.Errorf("%s has a value of the wrong type; text that looks like a number needs quotes", mismatch.Field)
		}
		return nil, errors.New("its metadata or spec has a malformed value")
	}
	return &promise, nil
}
