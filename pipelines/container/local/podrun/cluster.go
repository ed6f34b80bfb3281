package podrun

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
)

const (
	requestTimeout = 30 * time.Second
	// tokenLife is long because nothing renews a token while its container runs.
	tokenLife = 12 * time.Hour
)

// The kinds that a pod reads.
const (
	secretKind    = "Secret"
	configMapKind = "ConfigMap"
)

// Cluster is the API server that pods get their Secrets, ConfigMaps and identities from.
type Cluster struct {
	client coreclient.CoreV1Interface
	ca     []byte
	// env tells containers where the server is.
	env map[string]string
}

// NewCluster makes no request.
func NewCluster(config *rest.Config) (*Cluster, error) {
	config = rest.CopyConfig(config)
	config.QPS, config.Timeout = -1, requestTimeout
	if err := rest.LoadTLSFiles(config); err != nil {
		return nil, err
	}
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	client, err := coreclient.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	host, port := server.Hostname(), cmp.Or(server.Port(), "443")
	return &Cluster{client: client, ca: config.CAData, env: map[string]string{
		"KUBERNETES_SERVICE_HOST":       host,
		"KUBERNETES_SERVICE_PORT":       port,
		"KUBERNETES_SERVICE_PORT_HTTPS": port,
		"KUBERNETES_PORT":               "tcp://" + net.JoinHostPort(host, port),
	}}, nil
}

// source is a pod's reference to a Secret or ConfigMap.
type source struct {
	kind, name string
	optional   *bool
}

// content is a source's data. Only text can become variables.
type content struct {
	text   map[string]string
	binary map[string][]byte
}

// read gives no content for an optional source that is missing.
func (p *Pod) read(ctx context.Context, from source) (content, error) {
	optional := ptr.Deref(from.optional, false)
	if p.node.Cluster == nil {
		if optional {
			return content{}, nil
		}
		return content{}, fmt.Errorf("%w %s %q without a cluster; make it optional, or use a sandbox", errUnsupported, from.kind, from.name)
	}
	data, err := p.node.Cluster.get(ctx, p.pod.Namespace, from)
	switch {
	case err == nil, apierrors.IsNotFound(err) && optional:
		return data, nil
	case apierrors.IsNotFound(err):
		return content{}, fmt.Errorf("%s %q %w; create it in namespace %q", from.kind, from.name, errMissing, p.pod.Namespace)
	default:
		return content{}, fmt.Errorf("cannot read %s %q: %w", from.kind, from.name, steady(err))
	}
}

func (c *Cluster) get(ctx context.Context, namespace string, from source) (content, error) {
	if from.kind == configMapKind {
		configMap, err := c.client.ConfigMaps(namespace).Get(ctx, from.name, metav1.GetOptions{})
		if err != nil {
			return content{}, err
		}
		return content{configMap.Data, configMap.BinaryData}, nil
	}
	secret, err := c.client.Secrets(namespace).Get(ctx, from.name, metav1.GetOptions{})
	if err != nil {
		return content{}, err
	}
	text := map[string]string{}
	for key, value := range secret.Data {
		text[key] = string(value)
	}
	return content{text: text}, nil
}

// missingKey is nil for an optional source.
func (p *Pod) missingKey(from source, key string) error {
	if ptr.Deref(from.optional, false) {
		return nil
	}
	return fmt.Errorf("%s %q in namespace %q has no key %q; add it", from.kind, from.name, p.pod.Namespace, key)
}

func (p *Pod) token(ctx context.Context, projection *corev1.ServiceAccountTokenProjection) ([]byte, error) {
	if p.node.Cluster == nil {
		return nil, fmt.Errorf("%w a service account token without a cluster; use a sandbox", errUnsupported)
	}
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{
		ExpirationSeconds: cmp.Or(projection.ExpirationSeconds, new(int64(tokenLife.Seconds()))),
	}}
	if projection.Audience != "" {
		request.Spec.Audiences = []string{projection.Audience}
	}
	account := p.pod.Spec.ServiceAccountName
	issued, err := p.node.Cluster.client.ServiceAccounts(p.pod.Namespace).CreateToken(ctx, account, request, metav1.CreateOptions{})
	if apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("ServiceAccount %q was not found; create it in namespace %q", account, p.pod.Namespace)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot get a token for ServiceAccount %q: %w", account, steady(err))
	}
	return []byte(issued.Status.Token), nil
}

// steady drops a network error's addresses, which differ on each try.
func steady(err error) error {
	if _, ok := errors.AsType[*url.Error](err); ok {
		return errors.New("the API server cannot be reached")
	}
	return err
}
