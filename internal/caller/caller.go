// Package caller reaches a platform with the rights of whoever asks, and records what those keep out of a view.
package caller

import (
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/discovery"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/troth-platform/troth/lib/kube"
)

// Client has no cache, so the API server judges every read.
type Client struct {
	client.WithWatch
	Discovery discovery.DiscoveryInterface
	// Pods gives their logs.
	Pods corev1client.PodsGetter
	// LocalDir is the folder of the platform's local executor, if that is on this machine.
	LocalDir string
}

// Connect makes no call yet.
func Connect(config *rest.Config) (*Client, error) {
	connection, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	c := &Client{}
	if c.WithWatch, err = client.NewWithWatch(config, client.Options{Scheme: kube.NewScheme(), HTTPClient: connection}); err != nil {
		return nil, err
	}
	if c.Discovery, err = discovery.NewDiscoveryClientForConfigAndClient(config, connection); err != nil {
		return nil, err
	}
	c.Pods, err = corev1client.NewForConfigAndClient(config, connection)
	return c, err
}

// Omission is something that a view lacks.
type Omission struct {
	What string `json:"what"`
	// Forbidden is true if the caller lacks a right, and false if the read failed.
	Forbidden bool `json:"forbidden"`
	// Message is the error, which names any right that is missing.
	Message string `json:"message"`
}

// Omissions has one entry for each thing.
type Omissions []Omission

// Note records that err kept something out, and reports whether there was an error.
func (o *Omissions) Note(what string, err error) bool {
	if err != nil && !slices.ContainsFunc(*o, func(known Omission) bool { return known.What == what }) {
		*o = append(*o, Omission{What: what, Forbidden: apierrors.IsForbidden(err), Message: err.Error()})
	}
	return err != nil
}
