package install

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/config"
	"github.com/troth-platform/troth/internal/console/signin"
	"github.com/troth-platform/troth/lib/manifest"
	"github.com/troth-platform/troth/lib/names"
	"github.com/troth-platform/troth/lib/version"
)

// ConsoleName is that of the console's Deployment, Service and Secret.
const ConsoleName = "troth-console"

// The keys of that Secret.
const (
	sessionKey   = "sessionKey"
	clientSecret = "clientSecret"
	providerCA   = "ca.crt"
)

// ConsoleWish is what an installation is asked to do about the console. The zero one upgrades any that is there.
type ConsoleWish struct {
	// Wanted makes it an error to end without one, and Unwanted removes it.
	Wanted, Unwanted bool
	// SignIn replaces the settings. Its ClientSecret, if empty, stays as it is for the same provider and client.
	SignIn *signin.Config
}

// console is the objects that make one up.
type console struct{ deployment, service, secret *unstructured.Unstructured }

func (c console) objects() []*unstructured.Unstructured {
	return []*unstructured.Unstructured{c.secret, c.service, c.deployment}
}

func consoleManifests() (console, error) {
	content, err := config.Manifests.ReadFile("console/console.yaml")
	if err != nil {
		return console{}, err
	}
	objects, err := manifest.Parse(map[string][]byte{"console.yaml": content})
	if err != nil {
		return console{}, err
	}
	secret := &unstructured.Unstructured{}
	secret.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Secret"))
	secret.SetNamespace(api.SystemNamespace)
	secret.SetName(ConsoleName)
	return console{deployment: objects[0].Unstructured, service: objects[1].Unstructured, secret: secret}, nil
}

// installedConsole gives those of its objects that the cluster has.
func (i installer) installedConsole(ctx context.Context) (found []*unstructured.Unstructured, _ error) {
	wanted, err := consoleManifests()
	if err != nil {
		return nil, err
	}
	for _, object := range slices.Backward(wanted.objects()) {
		if live, err := i.live(ctx, object); err != nil {
			return nil, err
		} else if live != nil {
			found = append(found, live)
		}
	}
	return found, nil
}

// planConsole gives the objects to apply for a wish, which are none if there is to be no console.
func (i installer) planConsole(ctx context.Context, wish ConsoleWish, image string) ([]*unstructured.Unstructured, error) {
	var running appsv1.Deployment
	var kept corev1.Secret
	key := client.ObjectKey{Namespace: api.SystemNamespace, Name: ConsoleName}
	if err := client.IgnoreNotFound(i.Get(ctx, key, &running)); err != nil {
		return nil, err
	}
	var args []string
	if containers := running.Spec.Template.Spec.Containers; len(containers) > 0 {
		args = containers[0].Args
	}
	switch {
	case wish.Unwanted || !wish.Wanted && args == nil:
		return nil, nil
	case wish.SignIn == nil && args == nil:
		return nil, fmt.Errorf("%w; nothing was changed", (&signin.Config{}).Check())
	}
	if err := client.IgnoreNotFound(i.Get(ctx, key, &kept)); err != nil {
		return nil, err
	}
	data := map[string]string{sessionKey: cmp.Or(string(kept.Data[sessionKey]), rand.Text()), clientSecret: string(kept.Data[clientSecret]), providerCA: string(kept.Data[providerCA])}
	if asked := wish.SignIn; asked != nil {
		provider := []string{"--oidc-issuer=" + asked.Issuer, "--oidc-client-id=" + asked.ClientID}
		if args != nil && (!slices.Contains(args, provider[0]) || !slices.Contains(args, provider[1])) {
			// One provider's secret must not go to another, nor its sessions' tokens.
			data = map[string]string{sessionKey: rand.Text()}
		}
		data[clientSecret], data[providerCA] = cmp.Or(asked.ClientSecret, data[clientSecret]), string(asked.CA)
		if args = slices.Concat(provider, []string{"--console-url=" + asked.URL}); len(asked.Scopes) > 0 {
			args = append(args, "--oidc-scopes="+strings.Join(asked.Scopes, ","))
		}
	}
	wanted, err := consoleManifests()
	if err != nil {
		return nil, err
	}
	// The pods read the Secret once, so a change to it replaces them. So does an upgrade whose image keeps its name.
	stamp := map[string]string{"troth.dev/settings": names.ID(data[sessionKey], data[clientSecret], data[providerCA], version.Number)}
	for key, value := range data {
		data[key] = base64.StdEncoding.EncodeToString([]byte(value))
	}
	container := soleContainer(wanted.deployment)
	container["image"] = image
	return wanted.objects(), errors.Join(
		unstructured.SetNestedStringSlice(container, args, "args"),
		unstructured.SetNestedStringMap(wanted.secret.Object, data, "data"),
		unstructured.SetNestedStringMap(wanted.deployment.Object, stamp, "spec", "template", "metadata", "annotations"))
}

func (i installer) consolePending(ctx context.Context) (string, error) {
	deployment, pods, err := i.deploymentWithPods(ctx, ConsoleName)
	if err != nil {
		return "", err
	}
	return startPending("the console", deployment, pods), nil
}
