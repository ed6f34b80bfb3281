package promise

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
)

// The states of a requirement.
const (
	notInstalled = "Requirement not installed"
	wrongVersion = "Requirement not installed at the specified version"
	notAvailable = "Requirement not available"
	installed    = "Requirement installed"
)

func (r *reconciler) requirements(ctx context.Context, required []api.RequiredPromise) ([]api.RequiredPromiseStatus, error) {
	var states []api.RequiredPromiseStatus
	for _, one := range required {
		var other api.Promise
		state := installed
		switch err := r.Get(ctx, client.ObjectKey{Name: one.Name}, &other, client.UnsafeDisableDeepCopy); {
		case apierrors.IsNotFound(err):
			state = notInstalled
		case err != nil:
			return nil, err
		case one.Version != "" && one.Version != other.Labels[api.PromiseVersionLabel]:
			state = wrongVersion
		case other.Status.Status != api.PromiseAvailable:
			state = notAvailable
		}
		states = append(states, api.RequiredPromiseStatus{RequiredPromise: one, State: state})
	}
	return states, nil
}
