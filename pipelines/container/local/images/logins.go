package images

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	corev1 "k8s.io/api/core/v1"
)

// PullSecrets is the keychain of a pod's imagePullSecrets.
type PullSecrets struct {
	Names []corev1.LocalObjectReference
	// Read gives a Secret's data. As in Kubernetes, a public image is pulled even if the Secret is missing, so that is no error.
	Read func(ctx context.Context, name string) (map[string]string, error)
}

// logins maps registries, or paths in them, to credentials.
type logins map[string]authn.AuthConfig

// Resolve implements authn.Keychain.
func (s PullSecrets) Resolve(repository authn.Resource) (authn.Authenticator, error) {
	return s.ResolveContext(context.Background(), repository)
}

// ResolveContext implements authn.ContextKeychain.
func (s PullSecrets) ResolveContext(ctx context.Context, repository authn.Resource) (authn.Authenticator, error) {
	for _, secret := range s.Names {
		data, err := s.Read(ctx, secret.Name)
		if err != nil {
			return nil, err
		}
		var config struct {
			Auths logins `json:"auths"`
		}
		if current, found := data[corev1.DockerConfigJsonKey]; found {
			err = json.Unmarshal([]byte(current), &config)
		} else if legacy, found := data[corev1.DockerConfigKey]; found {
			err = json.Unmarshal([]byte(legacy), &config.Auths)
		}
		if err != nil { // Its text may quote the Secret.
			return nil, fmt.Errorf("the pull Secret %q is malformed (make it with `kubectl create secret docker-registry`)", secret.Name)
		}
		if login, found := config.Auths.match(repository.String()); found {
			return authn.FromConfig(login), nil
		}
	}
	return authn.Anonymous, nil
}

// match returns the most specific login for a repository.
func (l logins) match(repository string) (login authn.AuthConfig, found bool) {
	host, place, _ := strings.Cut(repository, "/")
	longest := 0
	for _, key := range slices.Sorted(maps.Keys(l)) {
		hosts, prefix, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(key, "https://"), "http://"), "/")
		if hosts == "docker.io" {
			hosts = name.DefaultRegistry
		}
		if prefix = strings.Trim(prefix, "/"); prefix == "v1" || prefix == "v2" {
			prefix = ""
		}
		// With dots as separators, a * stands for one part of a host's name.
		sameHost, _ := path.Match(strings.ReplaceAll(hosts, ".", "/"), strings.ReplaceAll(host, ".", "/"))
		if length := len(hosts) + len(prefix); sameHost && length > longest && (prefix == "" || strings.HasPrefix(place+"/", prefix+"/")) {
			login, found, longest = l[key], true, length
		}
	}
	return login, found
}
