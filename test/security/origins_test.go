//go:build long

package security_test

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/binary"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/net/dns/dnsmessage"
	certutil "k8s.io/client-go/util/cert"
)

// The names under which the two loopback servers are reached. The domain test is reserved, and is resolved in this process.
const (
	homeName      = "home.test"
	subdomainName = "sub.home.test"
	awayName      = "away.test"
)

var (
	certificate     tls.Certificate
	resolveLoopback atomic.Bool
)

// prepareOrigins has the process trust the servers and find them. It comes first, since Go reads its roots and proxies once.
func prepareOrigins(t *testing.T) {
	g, roots := NewWithT(t), t.TempDir()
	chain, key, err := certutil.GenerateSelfSignedCertKey(homeName, nil, []string{subdomainName, awayName})
	g.Expect(err).NotTo(HaveOccurred())
	certificate, err = tls.X509KeyPair(chain, key)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(os.WriteFile(filepath.Join(roots, "origins.pem"), chain, 0o600)).To(Succeed())
	t.Setenv("SSL_CERT_DIR", roots)
	t.Setenv("NO_PROXY", os.Getenv("NO_PROXY")+","+os.Getenv("no_proxy")+",.test")

	net.DefaultResolver = &net.Resolver{PreferGo: true, Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
		if !resolveLoopback.Load() {
			return new(net.Dialer).DialContext(ctx, network, address)
		}
		asking, answering := net.Pipe()
		go answerLoopback(answering)
		return asking, nil
	}}
}

// answerLoopback says of any name that its one address is 127.0.0.1.
func answerLoopback(stream net.Conn) {
	defer stream.Close()
	var length uint16
	if binary.Read(stream, binary.BigEndian, &length) != nil {
		return
	}
	var message dnsmessage.Message
	query := make([]byte, length)
	if _, err := io.ReadFull(stream, query); err != nil || message.Unpack(query) != nil {
		return
	}
	message.Response, message.Authoritative = true, true
	if question := message.Questions[0]; question.Type == dnsmessage.TypeA {
		message.Answers = []dnsmessage.Resource{{
			Header: dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class}, Body: &dnsmessage.AResource{A: [4]byte{127, 0, 0, 1}},
		}}
	}
	if reply, err := message.Pack(); err == nil {
		_, _ = stream.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(reply))), reply...)) //nolint:gosec // One answer is far below 64 KiB.
	}
}

// origins are two servers, each with HTTP and HTTPS on one port. Home is https://home.test on the first; all else is away.
type origins struct {
	firstPort, secondPort int
	// serveHome answers at home.
	serveHome http.HandlerFunc

	lock                   sync.Mutex
	heardAtHome, heardAway []string
}

func startOrigins(serveHome func(*origins, http.ResponseWriter, *http.Request)) *origins {
	resolveLoopback.Store(true)
	DeferCleanup(resolveLoopback.Store, false)
	o := &origins{}
	o.serveHome = func(reply http.ResponseWriter, call *http.Request) { serveHome(o, reply, call) }
	first, second := httptest.NewUnstartedServer(o), httptest.NewUnstartedServer(o)
	o.firstPort, o.secondPort = first.Listener.Addr().(*net.TCPAddr).Port, second.Listener.Addr().(*net.TCPAddr).Port
	for _, server := range []*httptest.Server{first, second} {
		server.Listener, server.Config.ErrorLog = eitherScheme{server.Listener}, log.New(GinkgoWriter, "", 0)
		server.Start()
		DeferCleanup(server.Close)
	}
	return o
}

func (o *origins) host() string { return fmt.Sprint(homeName, ":", o.firstPort) }
func (o *origins) home() string { return "https://" + o.host() }

func (o *origins) ServeHTTP(reply http.ResponseWriter, call *http.Request) {
	dumped, _ := httputil.DumpRequest(call, true)
	_, password, _ := call.BasicAuth()
	atHome, heard := call.TLS != nil && call.Host == o.host(), &o.heardAway
	if atHome {
		heard = &o.heardAtHome
	}
	o.lock.Lock()
	*heard = append(*heard, string(dumped)+password)
	o.lock.Unlock()
	if atHome {
		o.serveHome(reply, call)
	} else {
		http.NotFound(reply, call)
	}
}

// heard gives each request whole, with its password decoded.
func (o *origins) heard() (atHome, away []string) {
	o.lock.Lock()
	defer o.lock.Unlock()
	return slices.Clone(o.heardAtHome), slices.Clone(o.heardAway)
}

// eitherScheme tells TLS from plain text by a connection's first byte, so that a redirect can change the scheme alone.
type eitherScheme struct{ net.Listener }

func (l eitherScheme) Accept() (net.Conn, error) {
	const handshakeRecord = 0x16
	accepted, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	connection := peeked{accepted, bufio.NewReader(accepted)}
	_ = accepted.SetReadDeadline(time.Now().Add(time.Minute))
	if first, _ := connection.reader.Peek(1); len(first) == 1 && first[0] == handshakeRecord {
		return tls.Server(connection, &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}), nil
	}
	return connection, nil
}

type peeked struct {
	net.Conn
	reader *bufio.Reader
}

func (p peeked) Read(into []byte) (int, error) { return p.reader.Read(into) }
