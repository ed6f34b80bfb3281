package agent

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
)

// errDeparting means that an object cannot be created until the one that it replaces has gone.
var errDeparting = errors.New("its predecessor is being deleted")

// methodOf reads how a manifest wants its object updated.
func methodOf(object *unstructured.Unstructured) (api.UpdateMethod, error) {
	value, _, _ := unstructured.NestedFieldNoCopy(object.Object, "metadata", "annotations", api.UpdateMethodAnnotation)
	switch value {
	case nil, "", string(api.UpdateInPlace):
		return api.UpdateInPlace, nil
	case string(api.UpdateOnDelete):
		return api.UpdateOnDelete, nil
	case string(api.UpdateRecreate):
		// Deleting one of these would take with it objects that nobody asked to replace.
		if refOf(object).holdsOthers() {
			return api.UpdateInPlace, nil
		}
		return api.UpdateRecreate, nil
	}
	return api.UpdateInPlace, fmt.Errorf("the annotation %s must be %s, %s or %s", api.UpdateMethodAnnotation, api.UpdateInPlace, api.UpdateRecreate, api.UpdateOnDelete)
}

// update brings an object in line by its method, and gives it as it then is. With errDeparting it gives the predecessor.
func (p *pass) update(ctx context.Context, t target, object *unstructured.Unstructured, state *objectState) (live *unstructured.Unstructured, changed bool, err error) {
	if t.method == api.UpdateInPlace {
		if t.novel && state.result == "" {
			live, err = p.worker.overwrite(ctx, object)
			return live, err == nil, err
		}
		return p.worker.apply(ctx, object)
	}
	// A conflict means that the object changed while it was being compared, which must not be taken for a difference.
	err = retry.RetryOnConflict(retry.DefaultRetry, func() (err error) {
		if live, err = p.worker.get(ctx, t.ref, t.mapping.GroupVersionKind.Version); err != nil {
			return err
		}
		switch {
		case live == nil:
			live, changed, err = p.create(ctx, t, object, state)
		case t.method == api.UpdateOnDelete || state.rewritten:
			live, err = p.worker.label(ctx, live, object.GetLabels()[placementLabel])
		case live.GetDeletionTimestamp() != nil:
			err = errDeparting
		default:
			live, changed, err = p.recreate(ctx, t, object, live, state)
		}
		return err
	})
	return live, changed, err
}

func (p *pass) create(ctx context.Context, t target, object *unstructured.Unstructured, state *objectState) (*unstructured.Unstructured, bool, error) {
	live, changed, err := p.worker.apply(ctx, object)
	if err == nil && t.method == api.UpdateRecreate {
		// What differs as soon as it is made would be replaced for ever.
		_ = retry.RetryOnConflict(retry.DefaultRetry, func() error {
			latest, err := p.worker.get(ctx, t.ref, t.mapping.GroupVersionKind.Version)
			if latest != nil && err == nil {
				state.rewritten, err = p.worker.differs(ctx, object, latest)
			}
			return err
		})
	}
	return live, changed, err
}

// recreate replaces an object that differs, unless the worker would refuse the new one.
func (p *pass) recreate(ctx context.Context, t target, object, live *unstructured.Unstructured, state *objectState) (*unstructured.Unstructured, bool, error) {
	differs, err := p.worker.differs(ctx, object, live)
	if err != nil {
		return nil, false, err
	} else if !differs {
		return p.worker.apply(ctx, object)
	}
	if err := p.worker.couldCreate(ctx, object); err != nil {
		return nil, false, err
	}
	if err := p.worker.delete(ctx, live); err != nil {
		return nil, false, err
	}
	log.FromContext(ctx).Info("Deleted, to be created again", "id", p.id, "object", t.ref.String())
	if live, err = p.worker.get(ctx, t.ref, t.mapping.GroupVersionKind.Version); err != nil {
		return nil, false, err
	} else if live != nil {
		return live, false, errDeparting
	}
	return p.create(ctx, t, object, state)
}

// differs tells whether applying object would change this very version of live. The server fills in the defaults.
func (w *worker) differs(ctx context.Context, object, live *unstructured.Unstructured) (bool, error) {
	c, err := w.client()
	if err != nil {
		return false, err
	}
	trial := object.DeepCopy()
	trial.SetResourceVersion(live.GetResourceVersion())
	err = c.Apply(ctx, client.ApplyConfigurationFromUnstructured(trial), client.DryRunAll, client.FieldOwner(fieldManager), client.ForceOwnership)
	if apierrors.IsInvalid(err) {
		// The field may be one that cannot be updated.
		return true, nil
	}
	return err == nil && substance(trial) != substance(live), err
}

// substance identifies an object's content, less what is only for the agent.
func substance(object *unstructured.Unstructured) string {
	content, labels, annotations := maps.Clone(object.Object), map[string]string{}, map[string]string{}
	maps.Copy(labels, object.GetLabels())
	maps.Copy(annotations, object.GetAnnotations())
	delete(labels, placementLabel)
	delete(annotations, api.UpdateMethodAnnotation)
	delete(content, "status")
	content["metadata"] = []any{labels, annotations}
	return hashOf(content)
}

// couldCreate fails if the worker would refuse an object even once its namesake has gone.
func (w *worker) couldCreate(ctx context.Context, object *unstructured.Unstructured) error {
	c, err := w.client()
	if err != nil {
		return err
	}
	if err := c.Create(ctx, object.DeepCopy(), client.DryRunAll, client.FieldValidation(metav1.FieldValidationStrict)); !heldByNamesake(err) {
		return err
	}
	return nil
}

// heldByNamesake is true of a refusal for want of the name, or of an address, port or quota that the namesake may be using.
func heldByNamesake(err error) bool {
	return apierrors.IsAlreadyExists(err) ||
		apierrors.IsInvalid(err) && strings.Contains(err.Error(), "already allocated") ||
		apierrors.IsForbidden(err) && strings.Contains(err.Error(), "exceeded quota")
}

// label changes nothing of an object but the label by which it is watched and pruned.
func (w *worker) label(ctx context.Context, live *unstructured.Unstructured, owner string) (*unstructured.Unstructured, error) {
	if live.GetLabels()[placementLabel] == owner {
		return live, nil
	}
	return live, w.patchMetadata(ctx, live, fmt.Sprintf(`{"labels":{%q:%q}}`, placementLabel, owner))
}
