// Package caller reaches a platform with the rights of whoever asks, and records what those keep out of a view.
package caller

import (
	"fmt"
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

// Part is a part of a view.
type Part struct {
	// ID is for programs, and Of tells apart the parts that share one.
	ID string `json:"id"`
	Of string `json:"of,omitempty"`
	// What is for people.
	What string `json:"what"`
}

// Omission is a part that a view lacks.
type Omission struct {
	Part
	// Forbidden is true if the caller lacks a right, and false if the read failed.
	Forbidden bool `json:"forbidden"`
	// Message is the error, which names any right that is missing.
	Message string `json:"message"`
}

// Omissions has one entry for each part.
type Omissions []Omission

// Note records that err kept a part out, if there is an error.
func (o *Omissions) Note(part Part, err error) {
	if err != nil && !o.Lacks(part) {
		*o = append(*o, Omission{Part: part, Forbidden: apierrors.IsForbidden(err), Message: err.Error()})
	}
}

// Lacks reports whether a part is left out, for whatever cause.
func (o *Omissions) Lacks(part Part) bool {
	return slices.ContainsFunc(*o, func(omission Omission) bool { return omission.Part == part })
}

// Forbids reports whether the caller has no right to a part.
func (o *Omissions) Forbids(part Part) bool {
	return slices.ContainsFunc(*o, func(omission Omission) bool { return omission.Part == part && omission.Forbidden })
}

// Failure is the first that no missing right explains, or nil.
func (o *Omissions) Failure() error {
	for _, omission := range *o {
		if !omission.Forbidden {
			return fmt.Errorf("cannot read %s: %s", omission.What, omission.Message)
		}
	}
	return nil
}
