package preview

import (
	"context"
	"maps"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// stored gives the object that a document would replace, or nil.
func (p *previewer) stored(ctx context.Context, written *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	live := &unstructured.Unstructured{}
	live.SetGroupVersionKind(written.GroupVersionKind())
	if written.GetName() == "" {
		return nil, nil
	}
	err := p.cluster.Get(ctx, client.ObjectKeyFromObject(written), live)
	if apierrors.IsNotFound(err) || apimeta.IsNoMatchError(err) {
		return nil, nil
	}
	return live, err
}

// replacing gives live with what a file declares. Its labels and annotations are added to.
func replacing(live, written *unstructured.Unstructured) *unstructured.Unstructured {
	wanted := written.DeepCopy()
	if delete(wanted.Object, "status"); live == nil {
		wanted.SetResourceVersion("")
		wanted.SetManagedFields(nil)
		return wanted
	}
	kept := live.DeepCopy()
	maps.DeleteFunc(kept.Object, func(key string, _ any) bool { return key != "metadata" && key != "status" })
	maps.Copy(wanted.Object, kept.Object)
	if added := written.GetLabels(); len(added) > 0 {
		wanted.SetLabels(labels.Merge(live.GetLabels(), added))
	}
	if added := written.GetAnnotations(); len(added) > 0 {
		wanted.SetAnnotations(labels.Merge(live.GetAnnotations(), added))
	}
	return wanted
}

// tryOut has the API server default and judge wanted, as a dry run. It reports whether that would change live, which may be nil.
func (p *previewer) tryOut(ctx context.Context, live, wanted *unstructured.Unstructured) (changed bool, err error) {
	strict := client.FieldValidation(metav1.FieldValidationStrict)
	if live == nil {
		return true, p.cluster.Create(ctx, wanted, client.DryRunAll, strict)
	}
	err = p.cluster.Patch(ctx, wanted, client.MergeFrom(live), client.DryRunAll, strict)
	return wanted.GetGeneration() != live.GetGeneration() || !equality.Semantic.DeepEqual(wanted.GetLabels(), live.GetLabels()) ||
		!equality.Semantic.DeepEqual(wanted.GetAnnotations(), live.GetAnnotations()), err
}
