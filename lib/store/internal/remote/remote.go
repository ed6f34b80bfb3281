// Package remote holds what both kinds of store need to reach a server:
// credentials, TLS, time limits, and errors that are fit for a status.
package remote

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"
)

const (
	// AnswerTimeout limits a call that carries no files.
	AnswerTimeout = 30 * time.Second
	// TransferTimeout limits a call that carries or lists files.
	TransferTimeout = 5 * time.Minute
	// Parallel is the number of requests that a store makes at once.
	Parallel = 16
)

// Secret is the data of a store's Secret.
type Secret map[string][]byte

// Get gives a key's value without the byte order mark and the final line break that editors add.
func (s Secret) Get(key string) string {
	return string(bytes.TrimRight(bytes.TrimPrefix(s[key], []byte("\ufeff")), "\r\n"))
}

// Require fails unless each key has a value.
func (s Secret) Require(authMethod string, keys ...string) error {
	for _, key := range keys {
		if s.Get(key) == "" {
			return fmt.Errorf("authMethod %s needs the key %q in the Secret that spec.secretRef names; add it", authMethod, key)
		}
	}
	return nil
}

// Transport trusts the system's certificates and those in the Secret's ca.crt.
// It speaks HTTP/1.1, whose errors name no stream and whose dead connections are not shared.
func Transport(secret Secret, skipVerify bool) (*http.Transport, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12, InsecureSkipVerify: skipVerify} //nolint:gosec // The store's spec opts out.
	// A server or a proxy may close the connection after each request.
	config.ClientSessionCache = tls.NewLRUClientSessionCache(0)
	if authorities := secret.Get("ca.crt"); authorities != "" {
		pool, err := x509.SystemCertPool()
		if err != nil {
			return nil, fmt.Errorf("read the system's certificates: %w", err)
		}
		if !pool.AppendCertsFromPEM([]byte(authorities)) {
			return nil, errors.New(`the Secret's "ca.crt" holds no certificate; give it in PEM form, or remove the key`)
		}
		config.RootCAs = pool
	}
	return &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: AnswerTimeout}).DialContext,
		TLSClientConfig:     config,
		TLSHandshakeTimeout: AnswerTimeout,
		MaxIdleConnsPerHost: Parallel,
		IdleConnTimeout:     time.Minute,
	}, nil
}
