package admission

import (
	"context"
	"fmt"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/conversion"
	"github.com/troth-platform/troth/controllers/internal/definition"
)

// +kubebuilder:rbac:groups=apiextensions.k8s.io,resources=customresourcedefinitions,verbs=get;create;update
// +kubebuilder:rbac:groups=platform.kratix.io,resources=promises,verbs=get;list

type crd = apiextensionsv1.CustomResourceDefinition

// apiOf gives nil if a Promise has no valid API, whatever is wrong with the rest of it.
func apiOf(promise *api.Promise) *crd { return definition.Read(only(copyAPI, promise)).CRD }

func (j judge) checkAPI(ctx context.Context, before, after *api.Promise, v *verdict) error {
	stored, wanted := apiOf(before), apiOf(after)
	if equality.Semantic.DeepEqual(stored, wanted) {
		return nil
	}
	change := identityChange(stored, wanted)
	if change != "" {
		switch refused, err := j.neverServed(ctx, before, stored); {
		case err != nil:
			return err
		case !refused:
			v.refuse(change + ", as its requests depend on it; restore it, or delete the Promise, and with it its requests, and install it again")
			return nil
		}
	}
	if wanted == nil {
		return nil
	}
	if stored == nil || change != "" {
		owner, err := j.ownerOf(ctx, after.Name, wanted)
		if err != nil {
			return err
		}
		if owner != nil {
			v.refuse(ownedRefusal(wanted, owner))
			return nil
		}
	}
	refusals := len(v.refusals)
	if err := j.checkVersions(ctx, after, wanted, v); err != nil || len(v.refusals) > refusals {
		return err
	}
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error { return j.tryCRD(ctx, wanted.DeepCopy()) })
	if isRefusal(err) {
		v.refuse("spec.api: " + err.Error())
		return nil
	} else if err != nil || change != "" {
		return err
	}
	return j.guardSchema(ctx, after, stored, wanted, v)
}

// identityChange says which fixed part of an API has changed, if any.
func identityChange(stored, wanted *crd) string {
	switch {
	case stored == nil:
		return ""
	case wanted == nil:
		return "spec.api cannot be removed"
	case wanted.Name != stored.Name:
		return "spec.api.metadata.name is immutable"
	case wanted.Spec.Group != stored.Spec.Group:
		return "spec.api.spec.group is immutable"
	case !equality.Semantic.DeepEqual(wanted.Spec.Names, stored.Spec.Names):
		return "spec.api.spec.names is immutable"
	}
	return ""
}

// neverServed is true of a Promise whose controller refused its API. That has no requests, and new names may be what mends it.
func (j judge) neverServed(ctx context.Context, promise *api.Promise, stored *crd) (bool, error) {
	if ready := promise.Status.Troth.Ready; ready == nil || ready.Reason != api.InvalidPromiseReason {
		return false, nil
	}
	live, err := find[crd](ctx, j.live, stored.Name)
	return live == nil || live.Labels[api.PromiseNameLabel] != promise.Name || !apihelpers.IsCRDConditionTrue(live, apiextensionsv1.Established), err
}

// ownerOf gives the other Promise that serves a kind, or is about to.
func (j judge) ownerOf(ctx context.Context, claimant string, wanted *crd) (*api.Promise, error) {
	live, err := find[crd](ctx, j.live, wanted.Name)
	if err != nil {
		return nil, err
	}
	var promises api.PromiseList
	if err := j.live.List(ctx, &promises); err != nil {
		return nil, err
	}
	return ownerAmong(promises.Items, live, claimant, wanted), nil
}

func ownerAmong(promises []api.Promise, live *crd, claimant string, wanted *crd) *api.Promise {
	var found *api.Promise
	for i := range promises {
		other := &promises[i]
		if other.Name == claimant {
			continue
		}
		if live != nil && live.Labels[api.PromiseNameLabel] == other.Name {
			return other
		}
		if theirs := apiOf(other); found == nil && theirs != nil &&
			(theirs.Name == wanted.Name || theirs.Spec.Group == wanted.Spec.Group && theirs.Spec.Names.Kind == wanted.Spec.Names.Kind) {
			found = other
		}
	}
	return found
}

func ownedRefusal(wanted *crd, owner *api.Promise) string {
	wayOut := "choose another group or other names, or delete that Promise"
	if owner.DeletionTimestamp != nil {
		wayOut = "that is being deleted, so apply this one once it has gone"
	}
	return fmt.Sprintf("spec.api: %s (kind %s) is served by Promise %s; %s", wanted.Name, wanted.Spec.Names.Kind, owner.Name, wayOut)
}

// tryCRD makes, as a dry run, the write that the Promise's controller would.
func (j judge) tryCRD(ctx context.Context, wanted *crd) error {
	live, err := find[crd](ctx, j.live, wanted.Name)
	if err != nil {
		return err
	}
	if live == nil {
		// The server validates before it finds that the name has been taken meanwhile.
		return client.IgnoreAlreadyExists(j.live.Create(ctx, wanted, client.DryRunAll))
	}
	conversion.PrepareChange(live, wanted)
	live.Spec = wanted.Spec
	for key, value := range wanted.Labels {
		metav1.SetMetaDataLabel(&live.ObjectMeta, key, value)
	}
	for key, value := range wanted.Annotations {
		metav1.SetMetaDataAnnotation(&live.ObjectMeta, key, value)
	}
	return j.live.Update(ctx, live, client.DryRunAll)
}
