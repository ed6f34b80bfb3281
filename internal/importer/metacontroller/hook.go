package metacontroller

import (
	"cmp"
	"fmt"
	"net/url"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/internal/importer/source"
)

type hook struct {
	Version string `json:"version"`
	Webhook struct {
		connection
		URL     string `json:"url"`
		Path    string `json:"path"`
		Service *struct {
			Name      string `json:"name"`
			Namespace string `json:"namespace"`
			Port      int32  `json:"port"`
			Protocol  string `json:"protocol"`
		} `json:"service"`
		Timeout *metav1.Duration `json:"timeout"`
		ETag    struct {
			Enabled             bool  `json:"enabled"`
			CacheTimeoutSeconds int32 `json:"cacheTimeoutSeconds"`
			CacheCleanupSeconds int32 `json:"cacheCleanupSeconds"`
		} `json:"etag"`
		ResponseUnmarshalMode string `json:"responseUnMarshallMode"`
	} `json:"webhook"`
}

// endpoint has the connection of the hooks at a host that declare none.
type endpoint struct {
	connection
	Host string `json:"host"`
	used bool
}

type connection struct {
	CABundle *struct {
		Inline    string     `json:"inline"`
		SecretRef *secretKey `json:"secretRef"`
	} `json:"caBundle"`
	Authorization *struct {
		Type      string    `json:"type"`
		SecretRef secretKey `json:"secretRef"`
	} `json:"authorization"`
	BasicAuth *struct {
		SecretRef   corev1.SecretReference `json:"secretRef"`
		UsernameKey string                 `json:"usernameKey"`
		PasswordKey string                 `json:"passwordKey"`
	} `json:"basicAuth"`
	ClientTLS *struct {
		SecretRef     corev1.SecretReference `json:"secretRef"`
		CertKey       string                 `json:"certKey"`
		PrivateKeyKey string                 `json:"privateKeyKey"`
	} `json:"clientTLS"`
}

type secretKey struct {
	corev1.SecretReference
	Key string `json:"key"`
}

func (c *controller) hook(written *hook, spec source.Place, name string) *api.Hook {
	if written == nil {
		return nil
	}
	w, at := &written.Webhook, spec.Child("hooks."+name+".webhook")
	translated := &api.Hook{URL: w.URL, Timeout: w.Timeout, ETag: w.ETag.Enabled, Version: written.Version, ResponseUnmarshalMode: w.ResponseUnmarshalMode}
	if s := w.Service; s != nil && w.URL == "" {
		translated.URL = fmt.Sprintf("%s://%s.%s:%d/%s", strings.ToLower(cmp.Or(s.Protocol, "http")), s.Name, s.Namespace, cmp.Or(s.Port, 80), strings.TrimPrefix(w.Path, "/"))
		if s.Name == "" || s.Namespace == "" {
			at.Child("service").Refuse("needs a name and a namespace")
		}
	} else if w.URL != "" && (s != nil || w.Path != "") {
		at.Warn("its service and path are left out, as its url overrides them")
	}
	if w.ETag.CacheTimeoutSeconds != 0 || w.ETag.CacheCleanupSeconds != 0 {
		at.Child("etag").Warn("its cache times are left out, as the manager decides how long it keeps a reply")
	}
	if w.connection == (connection{}) {
		for i := range c.EndpointConfigs {
			if e := &c.EndpointConfigs[i]; e.covers(translated.URL) {
				e.used = true
				e.secure(translated, spec.Child("endpointConfigs").Index(i))
				return translated
			}
		}
	}
	w.secure(translated, at)
	return translated
}

func (e *endpoint) covers(address string) bool {
	parsed, err := url.Parse(address)
	if err != nil {
		return false
	}
	usualPort := map[string]string{"http": ":80", "https": ":443"}[parsed.Scheme]
	return strings.EqualFold(strings.TrimSuffix(parsed.Host, usualPort), strings.TrimSuffix(e.Host, usualPort))
}

// secure gives a hook its authorities and credentials, which must be under the usual keys of one Secret.
func (c *connection) secure(hook *api.Hook, at source.Place) {
	secret := func(field string, ref corev1.SecretReference) {
		if hook.SecretRef = cmp.Or(hook.SecretRef, &ref); *hook.SecretRef != ref {
			at.Child(field+".secretRef").Refuse("a hook has one Secret; move these keys to %s, and name that", hook.SecretRef.Name)
		}
	}
	key := func(field, written, usual string) {
		if written != "" && written != usual {
			at.Child(field).Refuse("a hook reads the key %s of its Secret; move the value there, and name that key", usual)
		}
	}
	if a := c.Authorization; a != nil {
		secret("authorization", a.SecretRef.SecretReference)
		key("authorization.secretRef.key", a.SecretRef.Key, "token")
		if !strings.EqualFold(cmp.Or(a.Type, "Bearer"), "Bearer") {
			at.Child("authorization.type").Refuse("a token is sent as Bearer; have the hook accept that")
		}
	}
	if a := c.BasicAuth; a != nil {
		secret("basicAuth", a.SecretRef)
		key("basicAuth.usernameKey", a.UsernameKey, corev1.BasicAuthUsernameKey)
		key("basicAuth.passwordKey", a.PasswordKey, corev1.BasicAuthPasswordKey)
	}
	if t := c.ClientTLS; t != nil {
		secret("clientTLS", t.SecretRef)
		key("clientTLS.certKey", t.CertKey, corev1.TLSCertKey)
		key("clientTLS.privateKeyKey", t.PrivateKeyKey, corev1.TLSPrivateKeyKey)
	}
	if b := c.CABundle; b != nil {
		if hook.CABundle = b.Inline; b.SecretRef != nil {
			secret("caBundle", b.SecretRef.SecretReference)
			key("caBundle.secretRef.key", b.SecretRef.Key, corev1.ServiceAccountRootCAKey)
		}
	}
}
