package request

import (
	"context"
	"errors"
	"fmt"
	"maps"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/conversion"
	"github.com/troth-platform/troth/controllers/conversion/rules"
	"github.com/troth-platform/troth/controllers/internal/definition"
	"github.com/troth-platform/troth/controllers/internal/loop"
	"github.com/troth-platform/troth/controllers/workflow"
)

// present has a request's pipelines read it at the version of the API that their revision was written for.
// The verdict is zero unless they cannot, or would get only a part of it.
func (r *reconciler) present(ctx context.Context, s *workflow.Subject) (loop.Verdict, error) {
	shown := s.Object
	switch written := s.Definition.CRD; {
	case written == nil:
	case definition.Resource(written).Version == r.kind.Resource.Version:
		// Until it is migrated, a request lacks the defaults of the version that it is read at.
		if len(written.Spec.Versions) > 1 {
			look(s, conversion.Lens{Show: (*unstructured.Unstructured).DeepCopy}, definition.Schema(written))
		}
	default:
		var served apiextensionsv1.CustomResourceDefinition
		if err := r.Get(ctx, client.ObjectKey{Name: r.kind.Resource.GroupResource().String()}, &served, client.UnsafeDisableDeepCopy); err != nil {
			return loop.Verdict{}, err
		}
		version := definition.Resource(written).Version
		lens, err := r.kind.lenses.For(ctx, r.Dynamic, &served, s.Object, version)
		if unreadable := (*conversion.UnreadableError)(nil); errors.As(err, &unreadable) {
			return loop.False(api.VersionUnavailableReason, fmt.Sprintf("The pipelines of version %q of Promise %s read requests at %s, and %v; bind the request to another version",
				s.Version, r.promise, version, err)), nil
		} else if err != nil {
			return loop.Verdict{}, err
		}
		look(s, lens, definition.Schema(written))
		shown = lens.Show(s.Object)
	}
	if shortfall := rules.ShortfallOf(shown); shortfall != nil {
		return loop.False(api.ConversionFailedReason, "It cannot be converted for its pipelines: "+shortfall.String()), nil
	}
	return r.validate(ctx, s.Definition.CRD, shown)
}

// validate holds a request that Troth may have converted to the rules of the version that its pipelines read.
// It does so every time, because an edit of what an annotation keeps changes the spec and not the generation.
func (r *reconciler) validate(ctx context.Context, written *apiextensionsv1.CustomResourceDefinition, shown *unstructured.Unstructured) (loop.Verdict, error) {
	var served apiextensionsv1.CustomResourceDefinition
	err := r.Get(ctx, client.ObjectKey{Name: r.kind.Resource.GroupResource().String()}, &served, client.UnsafeDisableDeepCopy)
	if err != nil || written == nil || !rules.Attached(&served) {
		return loop.Verdict{}, client.IgnoreNotFound(err)
	}
	broken, err := brokenRule(ctx, shown, definition.Schema(written))
	if broken == "" {
		return loop.Verdict{}, err
	}
	return loop.False(api.ConversionFailedReason, fmt.Sprintf("It is not valid at %s, which its pipelines read: %s; correct it at that version", definition.Resource(written).Version, broken)), nil
}

// look puts a lens between a request and its pipelines, which expect the defaults of their own schema.
func look(s *workflow.Subject, lens conversion.Lens, schema *apiextensionsv1.JSONSchemaProps) {
	standIn := s.Input
	s.Input = func(request *unstructured.Unstructured) *unstructured.Unstructured {
		if standIn != nil {
			request = standIn(request)
		}
		shown := lens.Show(request)
		rules.Default(shown.Object, schema)
		return shown
	}
	if lens.Store == nil {
		return
	}
	s.Output = func(request *unstructured.Unstructured, fields map[string]any) map[string]any {
		shown := lens.Show(request)
		status, _ := shown.Object["status"].(map[string]any)
		status = maps.Collect(maps.All(status))
		maps.Copy(status, fields)
		maps.DeleteFunc(status, func(_ string, value any) bool { return value == nil })
		shown.Object["status"] = status
		status, _ = lens.Store(shown).Object["status"].(map[string]any)
		return status
	}
}
