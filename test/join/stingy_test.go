//go:build long

package join_test

import (
	"bytes"
	"encoding/json"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/troth-platform/troth/test/scene"
)

const shortLife = 8 * time.Second

// stingyServer stands before the API server, whose shortest token lives ten minutes, and ends each after shortLife.
type stingyServer struct {
	*httptest.Server

	mu       sync.Mutex
	expiries map[string]time.Time
	refusals int
}

func startStingyServer() *stingyServer {
	GinkgoHelper()
	target, err := url.Parse(cluster.Config.Host)
	Expect(err).NotTo(HaveOccurred())
	transport, err := rest.TransportFor(rest.AnonymousClientConfig(cluster.Config))
	Expect(err).NotTo(HaveOccurred())
	s := &stingyServer{expiries: map[string]time.Time{}}
	proxy := &httputil.ReverseProxy{
		Transport: transport, FlushInterval: -1, ErrorLog: log.New(GinkgoWriter, "", 0), ModifyResponse: s.shorten,
		Rewrite: func(r *httputil.ProxyRequest) {
			if r.SetURL(target); strings.HasSuffix(r.In.URL.Path, "/token") {
				r.Out.Header.Set("Accept", "application/json")
			}
		},
	}
	s.Server = httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.refuses(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")) {
			http.Error(w, "expired", http.StatusUnauthorized)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	DeferCleanup(s.Close)
	DeferCleanup(s.CloseClientConnections)
	return s
}

func (s *stingyServer) shorten(response *http.Response) error {
	if !strings.HasSuffix(response.Request.URL.Path, "/token") || response.StatusCode != http.StatusCreated {
		return nil
	}
	defer response.Body.Close()
	var granted authenticationv1.TokenRequest
	if err := json.NewDecoder(response.Body).Decode(&granted); err != nil {
		return err
	}
	granted.Status.ExpirationTimestamp = metav1.NewTime(time.Now().Add(shortLife))
	s.mu.Lock()
	defer s.mu.Unlock()
	s.expiries[granted.Status.Token] = granted.Status.ExpirationTimestamp.Time
	body, err := json.Marshal(granted)
	response.Body, response.ContentLength = io.NopCloser(bytes.NewReader(body)), -1
	response.Header.Del("Content-Length")
	return err
}

func (s *stingyServer) refuses(token string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	expiry, known := s.expiries[token]
	if !known || time.Now().Before(expiry) {
		return false
	}
	s.refusals++
	return true
}

func (s *stingyServer) expire(token string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.expiries[token] = time.Time{}
}

func (s *stingyServer) expireAllGranted() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for token := range s.expiries {
		s.expiries[token] = time.Time{}
	}
}

func (s *stingyServer) granted() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.expiries)
}

func (s *stingyServer) refused() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.refusals
}

func (s *stingyServer) authority() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw})
}

func (s *stingyServer) config(token string) *rest.Config {
	return &rest.Config{Host: s.URL, BearerToken: token, QPS: -1, TLSClientConfig: rest.TLSClientConfig{CAData: s.authority()}}
}

// adminKubeconfig has a token, since a client certificate cannot pass through.
func (s *stingyServer) adminKubeconfig(namespace string) string {
	GinkgoHelper()
	Expect(cluster.Client.Create(ctx, &corev1.ServiceAccount{ObjectMeta: named(namespace, "admin")})).To(Succeed())
	Expect(cluster.Client.Create(ctx, &rbacv1.ClusterRoleBinding{
		ObjectMeta: named("", namespace), RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "cluster-admin"},
		Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: namespace, Name: "admin"}},
	})).To(Succeed())
	return scene.Kubeconfig(s.config(scene.As(cluster.Client, cluster.Config, namespace, "admin").BearerToken))
}
