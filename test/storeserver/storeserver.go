// Package storeserver starts real state stores for Ginkgo suites: Git over HTTPS
// or SSH, and MinIO. Start them in a setup node or a spec; DeferCleanup stops them.
package storeserver

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/troth-platform/troth/lib/programs"
)

// Option changes how a server starts.
type Option func(*settings)

type settings struct {
	ip      string
	cleanup func(func())
}

func choose(options []Option) settings {
	chosen := settings{ip: "127.0.0.1", cleanup: func(stop func()) { DeferCleanup(stop) }}
	for _, option := range options {
		option(&chosen)
	}
	return chosen
}

// Within ties a server to a benchmark, which runs outside Ginkgo.
func Within(b *testing.B) Option {
	RegisterTestingT(b)
	return func(s *settings) { s.cleanup = b.Cleanup }
}

// Listen serves on one of this machine's IP addresses in place of 127.0.0.1.
func Listen(ip string) Option { return func(s *settings) { s.ip = ip } }

func listen(options []Option) net.Listener {
	GinkgoHelper()
	listener, err := net.Listen("tcp", net.JoinHostPort(choose(options).ip, "0"))
	Expect(err).NotTo(HaveOccurred())
	return listener
}

// Interceptor sees each request, and passes it to next or answers it.
type Interceptor func(w http.ResponseWriter, r *http.Request, next http.Handler)

// Traffic is what has passed through an HTTPS server.
type Traffic struct{ Requests, Bytes int64 }

// front is where clients reach a server, and where tests make it misbehave.
type front struct {
	down        atomic.Bool
	interceptor atomic.Pointer[Interceptor]

	requests, bytes atomic.Int64
}

// Traffic gives the requests since the last call, and the size of their bodies and of the answers'.
func (f *front) Traffic() Traffic { return Traffic{f.requests.Swap(0), f.bytes.Swap(0)} }

type countedAnswer struct {
	http.ResponseWriter
	bytes *atomic.Int64
}

func (c countedAnswer) Write(p []byte) (int, error) {
	c.bytes.Add(int64(len(p)))
	return c.ResponseWriter.Write(p)
}

func (c countedAnswer) Unwrap() http.ResponseWriter { return c.ResponseWriter }

// SetDown makes the server drop every connection that is used, or serve again.
func (f *front) SetDown(down bool) { f.down.Store(down) }

// Intercept replaces the Interceptor of an HTTPS server. Nil removes it.
func (f *front) Intercept(interceptor Interceptor) { f.interceptor.Store(&interceptor) }

// ServeHTTPS serves any handler as a store is served.
func ServeHTTPS(handler http.Handler, options ...Option) (address string, authority []byte) {
	GinkgoHelper()
	return (&front{}).serveHTTPS(handler, options)
}

// serveHTTPS gives the server's host:port, and its certificate in PEM form.
func (f *front) serveHTTPS(handler http.Handler, options []Option) (address string, authority []byte) {
	GinkgoHelper()
	listener := listen(options)
	certificate := selfSigned(listener.Addr().(*net.TCPAddr).IP)
	server := &httptest.Server{
		Listener: listener,
		TLS:      &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12},
		Config: &http.Server{
			ReadHeaderTimeout: time.Minute,
			ErrorLog:          log.New(GinkgoWriter, "", 0),
			Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if f.down.Load() {
					panic(http.ErrAbortHandler)
				}
				f.requests.Add(1)
				f.bytes.Add(max(r.ContentLength, 0))
				w = countedAnswer{w, &f.bytes}
				if interceptor := f.interceptor.Load(); interceptor != nil && *interceptor != nil {
					(*interceptor)(w, r, handler)
				} else {
					handler.ServeHTTP(w, r)
				}
			}),
		},
	}
	server.StartTLS()
	choose(options).cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return listener.Addr().String(), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Certificate[0]})
}

func selfSigned(ip net.IP) tls.Certificate {
	GinkgoHelper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	Expect(err).NotTo(HaveOccurred())
	template := &x509.Certificate{
		NotBefore:             time.Now().Add(-time.Hour),
		NotAfter:              time.Now().Add(24 * time.Hour),
		IPAddresses:           []net.IP{ip},
		IsCA:                  true,
		BasicConstraintsValid: true,
		KeyUsage:              x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
	}
	template.Subject.CommonName = "Test state store"
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	Expect(err).NotTo(HaveOccurred())
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}
}

func find(program programs.Program) string {
	GinkgoHelper()
	path, err := programs.Find(context.Background(), program, GinkgoWriter)
	Expect(err).NotTo(HaveOccurred())
	return path
}

func tempDir(options []Option) string {
	GinkgoHelper()
	dir, err := os.MkdirTemp("", "troth-store-")
	Expect(err).NotTo(HaveOccurred())
	// A server's last child process may still be writing.
	choose(options).cleanup(func() { Eventually(os.RemoveAll, time.Minute).WithArguments(dir).Should(Succeed()) })
	return dir
}
