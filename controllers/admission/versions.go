package admission

import (
	"context"
	"fmt"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/conversion"
	"github.com/troth-platform/troth/controllers/conversion/rules"
	"github.com/troth-platform/troth/controllers/internal/definition"
	"github.com/troth-platform/troth/controllers/internal/index"
)

type apiVersion = apiextensionsv1.CustomResourceDefinitionVersion

func conversionWarnings(wanted *crd) []string {
	differs := func(version apiVersion) bool {
		return !equality.Semantic.DeepEqual(version.Schema, wanted.Spec.Versions[0].Schema)
	}
	if wanted.Spec.Conversion != nil || rules.Attached(wanted) || !slices.ContainsFunc(wanted.Spec.Versions, differs) {
		return nil
	}
	return []string{"the versions in spec.api have different schemas and nothing converts between them, so fields that the storage version lacks are dropped; declare spec.conversions"}
}

// checkVersions refuses an API that stored or pinned requests could not be read through.
func (j judge) checkVersions(ctx context.Context, promise *api.Promise, wanted *crd, v *verdict) error {
	v.warn(conversionWarnings(wanted)...)
	live, err := find[crd](ctx, j.live, wanted.Name)
	if live == nil {
		return err
	}
	if err := conversion.CheckChange(live, wanted); err != nil {
		v.refuse(err.Error())
		return nil
	}
	for _, old := range live.Spec.Versions {
		var need string
		switch {
		case !slices.ContainsFunc(wanted.Spec.Versions, func(version apiVersion) bool { return version.Name == old.Name }):
			need = "spec.api.spec.versions must keep"
		case conversion.Converts(live) && !conversion.Converts(wanted) && old.Name != definition.Resource(wanted).Version:
			need = "spec.conversions or a conversion webhook is needed for"
		default:
			continue
		}
		if err := j.checkUnpinned(ctx, promise, old.Name, need, v); err != nil {
			return err
		}
	}
	return nil
}

// checkUnpinned refuses to drop a version of the API, or the conversion to it, while a request is bound to a revision whose pipelines read it.
func (j judge) checkUnpinned(ctx context.Context, promise *api.Promise, dropped, need string, v *verdict) error {
	ofPromise := client.MatchingLabels{api.PromiseNameLabel: promise.Name}
	var revisions api.PromiseRevisionList
	if err := j.live.List(ctx, &revisions, ofPromise); err != nil {
		return err
	}
	for _, revision := range revisions.Items {
		theirs := apiOf(&api.Promise{Spec: revision.Spec.PromiseSpec})
		if revision.Spec.Version == promise.CurrentVersion() || theirs == nil || definition.Resource(theirs).Version != dropped {
			continue
		}
		bindings, err := j.bindingsAt(ctx, promise, revision.Spec.Version)
		if err != nil {
			return err
		}
		if len(bindings) > 0 {
			request := index.BoundBy(&bindings[0])
			v.refuse(fmt.Sprintf("%s %s, which the pipelines of version %q read; move the ResourceBindings of its requests, such as %s/%s, to another version",
				need, dropped, revision.Spec.Version, request.Namespace, request.Name))
		}
	}
	return nil
}
