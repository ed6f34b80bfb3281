package request

import (
	"cmp"
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/internal/loop"
	"github.com/troth-platform/troth/controllers/workflow"
	"github.com/troth-platform/troth/lib/names"
	"github.com/troth-platform/troth/pipelines"
)

// +kubebuilder:rbac:groups=platform.kratix.io,resources=dryruns,verbs=get

// TemporaryName names the request that is made for a DryRun.
func TemporaryName(run *api.DryRun) string { return names.Hashed("kratix-dry-run-" + run.Name) }

// standIn lets a DryRun's temporary request pass for the one that it names: it
// runs at that one's version, and its pipelines read that one with the proposed spec.
func (r *reconciler) standIn(ctx context.Context, s *workflow.Subject, promise *api.Promise) (loop.Verdict, error) {
	owner, following := s.Object.GetLabels()[api.DryRunOwnerLabel], &api.ResourceBinding{Spec: api.ResourceBindingSpec{Version: api.VersionLatest}}
	if owner == "" {
		return r.useVersion(ctx, s, promise, following, "")
	}
	// The label cannot hold a long name whole.
	if ref := metav1.GetControllerOf(s.Object); ref != nil && ref.Kind == api.DryRunKind {
		owner = ref.Name
	}
	var dryRun api.DryRun
	if err := r.Live.Get(ctx, client.ObjectKey{Namespace: s.Owner.Namespace, Name: owner}, &dryRun); apierrors.IsNotFound(err) {
		return loop.False(api.VersionUnavailableReason, "Its DryRun "+owner+" has gone; delete this request"), nil
	} else if err != nil {
		return loop.Verdict{}, err
	}
	// Anyone may label a request, and only this one was made for what admission let the DryRun's writer see.
	if dryRun.Spec.PromiseRef.Name != promise.Name || TemporaryName(&dryRun) != s.Owner.Name {
		return loop.False(api.VersionUnavailableReason, "It was not made for DryRun "+owner+"; delete this request"), nil
	}
	target := pipelines.Owner{Promise: promise.Name, Namespace: cmp.Or(dryRun.Spec.ResourceRequestRef.Namespace, dryRun.Namespace), Name: dryRun.Spec.ResourceRequestRef.Name}
	live, err := r.kind.Get(client.ObjectKey{Namespace: target.Namespace, Name: target.Name})
	if client.IgnoreNotFound(err) != nil {
		return loop.Verdict{}, err
	}
	s.Input = func(temporary *unstructured.Unstructured) *unstructured.Unstructured {
		return proposed(temporary, live, target)
	}

	bindings, err := r.bindings(ctx, target)
	if err != nil {
		return loop.Verdict{}, err
	}
	if len(bindings) > 0 {
		following = &bindings[0]
	}
	return r.useVersion(ctx, s, promise, following, ran(live))
}

// proposed is the live request with the temporary one's spec or, if live is nil, the temporary one under its name.
func proposed(temporary, live *unstructured.Unstructured, target pipelines.Owner) *unstructured.Unstructured {
	shown := temporary.DeepCopy()
	if live == nil {
		shown.SetNamespace(target.Namespace)
		shown.SetName(target.Name)
		return shown
	}
	spec := shown.Object["spec"]
	shown = live.DeepCopy()
	shown.Object["spec"] = spec
	return shown
}
