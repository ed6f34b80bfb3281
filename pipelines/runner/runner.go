// Package runner is Troth's part of a pipeline's pod: it uploads what the author's containers
// left, and its packages run a warm pod. It links no Kubernetes library, so it starts at once.
package runner

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/troth-platform/troth/pipelines/bundle"
)

// What the runner and the manager agree on.
const (
	// UploadPath is the manager's route.
	UploadPath = "/v1/results"
	// ServerName is in the manager's certificate, whichever address reaches it.
	ServerName = "troth-manager.kratix-platform-system.svc"
	// AddressVariable holds the manager's host:port.
	AddressVariable = "TROTH_MANAGER_ADDRESS"
	// AuthorityVariable holds the certificate of its CA, as PEM.
	AuthorityVariable = "TROTH_MANAGER_CA"
	// TokenFile holds the pod's token for the manager.
	TokenFile = "/var/run/secrets/troth.dev/token" //nolint:gosec // A path, not a credential.
	// PackedInputFile holds object.yaml, gzipped, when it cannot travel in the pod's spec.
	PackedInputFile = "/var/run/troth.dev/object.yaml.gz"
)

const (
	dialTimeout    = 3 * time.Second
	attemptTimeout = 5 * time.Minute
	firstRetry     = 100 * time.Millisecond
	lastRetry      = 2 * time.Second
	maxReplyBytes  = 4096
)

// Uploader sends a run's result to the manager.
type Uploader struct {
	Address   string
	Authority []byte
	TokenFile string
}

// Upload retries until the manager has stored the result or ctx ends. Giving up
// sooner would count an absent manager as the pipeline's failure.
func (u Uploader) Upload(ctx context.Context, result *bundle.Bundle) error {
	config, err := u.trust()
	if err != nil {
		return err
	}
	client := &http.Client{Timeout: attemptTimeout, Transport: &http.Transport{
		DialContext:     (&net.Dialer{Timeout: dialTimeout}).DialContext,
		TLSClientConfig: config,
		// A new connection may reach the leader, where the last one did not.
		DisableKeepAlives: true,
	}}
	body, err := result.Pack()
	if err != nil {
		return err
	}
	for wait := firstRetry; ; wait = min(2*wait, lastRetry) {
		err := u.attempt(ctx, client, body)
		if err == nil {
			return nil
		}
		log.Printf("uploading the result failed, and is tried again: %v", err)
		select {
		case <-ctx.Done():
			return errors.Join(ctx.Err(), err)
		case <-time.After(wait):
		}
	}
}

func (u Uploader) attempt(ctx context.Context, client *http.Client, body []byte) error {
	request, err := u.request(ctx, http.MethodPost, UploadPath, bytes.NewReader(body))
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusNoContent {
		return refusal(response)
	}
	return nil
}

func (u Uploader) trust() (*tls.Config, error) {
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(u.Authority) {
		return nil, fmt.Errorf("%s holds no certificate", AuthorityVariable)
	}
	return &tls.Config{RootCAs: roots, ServerName: ServerName, MinVersion: tls.VersionTLS13}, nil
}

func (u Uploader) request(ctx context.Context, method, path string, body io.Reader) (*http.Request, error) {
	// The kubelet renews the token, so it is read each time.
	token, err := os.ReadFile(u.TokenFile)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, method, "https://"+u.Address+path, body)
	if err == nil {
		request.Header.Set("Authorization", "Bearer "+string(token))
	}
	return request, err
}

func refusal(response *http.Response) error {
	reply, _ := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes))
	return fmt.Errorf("%s: %s", response.Status, strings.TrimSpace(string(reply)))
}

// Unpack writes the gzipped file packed as object.yaml in dir, for any user to read.
func Unpack(packed, dir string) error {
	file, err := os.Open(packed)
	if err != nil {
		return err
	}
	defer file.Close()
	compressed, err := gzip.NewReader(file)
	if err != nil {
		return err
	}
	content, err := io.ReadAll(io.LimitReader(compressed, bundle.MaxInputBytes+1))
	if err != nil {
		return err
	}
	if len(content) > bundle.MaxInputBytes {
		return fmt.Errorf("%s has more than %d MiB", bundle.InputFile, bundle.MaxInputBytes>>20)
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	// Whether a container may write here is for its mount to say, whichever user it runs as.
	name := filepath.Join(dir, bundle.InputFile)
	return errors.Join(os.WriteFile(name, content, 0o644), os.Chmod(name, 0o666), os.Chmod(dir, 0o777))
}
