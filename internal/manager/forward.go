package manager

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http"
	"net/http/httputil"
	"time"

	"github.com/troth-platform/troth/internal/manager/authority"
	"github.com/troth-platform/troth/internal/manager/leadership"
	"github.com/troth-platform/troth/pipelines/runner"
)

const (
	// forwardedHeader keeps two replicas that each take the other for the leader from passing an upload back and forth.
	forwardedHeader    = "Troth-Forwarded"
	forwardDialTimeout = 2 * time.Second
)

// forwarding passes uploads and the connections of warm pods on to the leader, which checks them, while another replica is that.
func forwarding(term *leadership.Term, trust *authority.Keeper, own http.Handler) http.Handler {
	return http.HandlerFunc(func(reply http.ResponseWriter, request *http.Request) {
		address, outdated := term.Leader()
		if address == "" || request.Header.Get(forwardedHeader) != "" {
			own.ServeHTTP(reply, request)
			return
		}
		ctx, cancel := context.WithCancel(request.Context())
		defer cancel()
		// A leader that has frozen would hold the upload for minutes.
		go func() {
			select {
			case <-outdated:
				cancel()
			case <-ctx.Done():
			}
		}()
		proxyTo(address, trust.Current().Bundle()).ServeHTTP(reply, request.WithContext(ctx))
	})
}

func proxyTo(address string, bundle []byte) http.Handler {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(bundle)
	return &httputil.ReverseProxy{
		Rewrite: func(proxied *httputil.ProxyRequest) {
			proxied.Out.URL.Scheme, proxied.Out.URL.Host = "https", address
			proxied.Out.Header.Set(forwardedHeader, "true")
		},
		Transport: &http.Transport{
			DialContext:         (&net.Dialer{Timeout: forwardDialTimeout}).DialContext,
			TLSClientConfig:     &tls.Config{RootCAs: roots, ServerName: runner.ServerName, MinVersion: tls.VersionTLS13},
			TLSHandshakeTimeout: headerTimeout, DisableKeepAlives: true,
		},
		ErrorHandler: func(reply http.ResponseWriter, _ *http.Request, err error) {
			http.Error(reply, "passing the result on to the leading replica: "+err.Error(), http.StatusServiceUnavailable)
		},
	}
}
