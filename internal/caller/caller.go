// Package caller reaches a platform with the rights of whoever asks, and records what those keep out of a view.
package caller

import (
	"context"
	"errors"
	"fmt"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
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

// May asks the API server whether the caller has a right.
func (c *Client) May(ctx context.Context, right authorizationv1.ResourceAttributes) (bool, error) {
	review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &right}}
	if err := c.Create(ctx, review); err != nil {
		return false, fmt.Errorf("cannot learn your rights: %w", err)
	}
	return review.Status.Allowed, nil
}

// User is the caller's name to the API server.
func (c *Client) User(ctx context.Context) (string, error) {
	var self authenticationv1.SelfSubjectReview
	if err := c.Create(ctx, &self); err != nil {
		return "", fmt.Errorf("cannot learn your user name: %w", err)
	}
	return self.Status.UserInfo.Username, nil
}

// ListFrom reads one page of a list. If the list's snapshot has expired since the page before, it goes on from the same place in the present one.
func (c *Client) ListFrom(ctx context.Context, list client.ObjectList, token string, options ...client.ListOption) error {
	err := c.List(ctx, list, append(options, client.Continue(token))...)
	if expired, isStatus := errors.AsType[*apierrors.StatusError](err); isStatus && apierrors.IsResourceExpired(err) && expired.ErrStatus.Continue != "" {
		return c.List(ctx, list, append(options, client.Continue(expired.ErrStatus.Continue))...)
	}
	return err
}
