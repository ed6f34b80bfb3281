// Package platform stands in for the platform's API server while a pipeline's containers run on this machine.
// They reach it as a pod would, with the pipeline's rights, and nothing that they write reaches a cluster.
package platform

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/subtle"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/client-go/rest"

	"github.com/troth-platform/troth/pipelines"
	"github.com/troth-platform/troth/pipelines/container"
)

const (
	// maxBodyBytes is an API server's limit.
	maxBodyBytes    = 3 << 20
	headerPatience  = 10 * time.Second
	certificateLife = 48 * time.Hour
)

// Call is a container's request to the API.
type Call struct {
	*http.Request
	Info *request.RequestInfo
}

func (c Call) resource() schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: c.Info.APIGroup, Version: c.Info.APIVersion, Resource: c.Info.Resource}
}

// Backend has the platform's objects, but for the one that a workflow runs for.
type Backend interface {
	// Serve answers a call that is allowed.
	Serve(w http.ResponseWriter, call Call)
	// Grants reports whether an account that the Promise names has a right that the Promise does not give it.
	Grants(account types.NamespacedName, call Call) (bool, error)
	// Secret reads a hook's credentials.
	Secret(ctx context.Context, key types.NamespacedName) (*corev1.Secret, error)
}

// Gate is the API server of one run. It listens on the loopback address, for holders of its two tokens.
type Gate struct {
	// Config is for what provides the pod's Secrets, ConfigMaps and token.
	Config *rest.Config

	backend  Backend
	run      *pipelines.Run
	podToken string
	server   *http.Server

	lock sync.Mutex
	// stored is the object that the run is for. It is nil once the gate is closed.
	stored *unstructured.Unstructured
}

// Open starts a Gate. The run's writes to its own object change stored, until Close.
func Open(backend Backend, run *pipelines.Run, stored *unstructured.Unstructured) (*Gate, error) {
	certificate, err := selfSigned()
	if err != nil {
		return nil, err
	}
	listener, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{MinVersion: tls.VersionTLS12, Certificates: []tls.Certificate{certificate}})
	if err != nil {
		return nil, fmt.Errorf("serving the platform's API to containers: %w", err)
	}
	gate := &Gate{backend: backend, run: run, stored: stored, podToken: rand.Text(), Config: &rest.Config{
		Host: "https://" + listener.Addr().String(), BearerToken: rand.Text(),
		TLSClientConfig: rest.TLSClientConfig{CAData: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Certificate[0]})},
	}}
	gate.server = &http.Server{Handler: http.HandlerFunc(gate.serve), ReadHeaderTimeout: headerPatience, ErrorLog: log.New(io.Discard, "", 0)}
	go func() { _ = gate.server.Serve(listener) }() // It returns when the gate is closed.
	return gate, nil
}

// Close ends every connection.
func (g *Gate) Close() {
	_ = g.server.Close()
	g.lock.Lock()
	defer g.lock.Unlock()
	g.stored = nil
}

var routes = request.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}

func (g *Gate) serve(w http.ResponseWriter, r *http.Request) {
	bears := func(token string) bool {
		return subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+token)) == 1
	}
	r.Body = http.MaxBytesReader(w, r.Body, maxBodyBytes)
	info, err := routes.NewRequestInfo(r)
	switch call, kubelet := (Call{r, info}), bears(g.Config.BearerToken); {
	case !kubelet && !bears(g.podToken):
		refuse(w, apierrors.NewUnauthorized("use the token of the pod's service account"))
	case err != nil || !isPlain(r.URL.Path):
		refuse(w, apierrors.NewBadRequest("the path is not one of Kubernetes' API"))
	case kubelet && info.Subresource == "token":
		reply(w, http.StatusCreated, &authenticationv1.TokenRequest{
			TypeMeta: metav1.TypeMeta{APIVersion: authenticationv1.SchemeGroupVersion.String(), Kind: "TokenRequest"},
			Status:   authenticationv1.TokenRequestStatus{Token: g.podToken},
		})
	case !info.IsResourceRequest && (r.Method != http.MethodGet || !isDiscovery(r.URL.Path)):
		refuse(w, apierrors.NewNotFound(schema.GroupResource{}, r.URL.Path))
	case !info.IsResourceRequest, kubelet:
		g.backend.Serve(w, call)
	default:
		g.servePod(w, call)
	}
}

// servePod answers a container's call for a resource.
func (g *Gate) servePod(w http.ResponseWriter, call Call) {
	switch info, denied := call.Info, g.authorize(call); {
	case denied != nil:
		refuse(w, apierrors.NewForbidden(call.resource().GroupResource(), info.Name, denied))
	// The others, such as a pod's exec, act on the world and have no dry run.
	case !slices.Contains([]string{"", "status"}, info.Subresource) || !slices.Contains(verbs, info.Verb):
		refuse(w, unsupported(call))
	case g.isOwn(call):
		g.serveOwn(w, call)
	default:
		g.backend.Serve(w, call)
	}
}

var verbs = []string{"create", "delete", "get", "list", "patch", "update"}

func unsupported(call Call) error {
	refusal := apierrors.NewMethodNotSupported(call.resource().GroupResource(), call.Info.Verb)
	refusal.ErrStatus.Message = fmt.Sprintf("%s %s needs a real platform; run this pipeline in a sandbox", call.Info.Verb, call.URL.Path)
	return refusal
}

// authorize says why a call is not allowed, if it is not.
func (g *Gate) authorize(call Call) error {
	if permits(container.Access(g.run), call.Info) {
		return nil
	}
	if g.run.Pipeline.Spec.RBAC.ServiceAccount != "" {
		account := types.NamespacedName{Namespace: g.run.Namespace, Name: container.ServiceAccount(g.run)}
		if granted, err := g.backend.Grants(account, call); err != nil {
			return fmt.Errorf("cannot tell whether the service account %s may %s it: %w", account, call.Info.Verb, err)
		} else if granted {
			return nil
		}
	}
	return fmt.Errorf("the pipeline %q may not %s it; add that to its rbac.permissions", g.run.Pipeline.Metadata.Name, call.Info.Verb)
}

func (g *Gate) isOwn(call Call) bool {
	own, info := g.run.Object, call.Info
	return info.APIGroup == own.GroupVersionKind().Group && info.Resource == g.run.Plural && info.Namespace == own.GetNamespace() && info.Name == own.GetName()
}

// serveOwn keeps what a run writes to its object's status, labels and annotations. A new spec would be another run's.
func (g *Gate) serveOwn(w http.ResponseWriter, call Call) {
	g.lock.Lock()
	defer g.lock.Unlock()
	if g.stored == nil {
		refuse(w, errors.New("the run has ended"))
		return
	}
	switch call.Info.Verb {
	case "get":
	case "update", "patch":
		edited, err := edit(g.stored, call)
		if err != nil {
			refuse(w, err)
			return
		}
		if call.Info.Subresource == "" {
			g.stored.SetLabels(edited.GetLabels())
			g.stored.SetAnnotations(edited.GetAnnotations())
		} else if status, isMap := edited.Object["status"].(map[string]any); isMap {
			g.stored.Object["status"] = status
		}
	default:
		refuse(w, unsupported(call))
		return
	}
	reply(w, http.StatusOK, g.stored)
}

func selfSigned() (tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "troth render"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(certificateLife), IsCA: true, BasicConstraintsValid: true,
		KeyUsage: x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	return tls.Certificate{Certificate: [][]byte{signed}, PrivateKey: key}, err
}
