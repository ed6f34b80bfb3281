package preview

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	apimeta "k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/workflow"
	"github.com/troth-platform/troth/internal/offline"
	"github.com/troth-platform/troth/internal/render"
)

// offer is a Promise as it would be.
type offer struct {
	*api.Promise
	// live is the one that the platform has, or nil.
	live *api.Promise
	// api is nil if it has none.
	api     *offline.API
	changed bool
	// versions are compiled when they are first needed.
	versions map[string]compiled
}

// compiled is one version of a Promise.
type compiled struct {
	renderer *render.Renderer
	api      *offline.API
}

func newOffer(promise, live *api.Promise) *offer {
	served, _ := offline.APIOf(promise) // One that has none, or is invalid, takes no requests.
	return &offer{Promise: promise, live: live, api: served, versions: map[string]compiled{}}
}

func (p *previewer) readOffers(ctx context.Context) error {
	var promises api.PromiseList
	if err := p.cluster.List(ctx, &promises); apimeta.IsNoMatchError(err) {
		return errors.New("the cluster has no Promises; install Troth there, or choose the platform with --context")
	} else if err != nil {
		return fmt.Errorf("listing the Promises, whose pipelines a preview runs: %w", err)
	}
	for i := range promises.Items {
		p.offers = append(p.offers, newOffer(&promises.Items[i], &promises.Items[i]))
	}
	return nil
}

// versionOf is the version of a Promise that a request would run at.
func versionOf(request *unstructured.Unstructured, from *offer) string {
	status, _ := workflow.StatusOf(request)
	if bound := status.Troth.Workflow.Binding; bound != "" && bound != api.VersionLatest {
		return bound
	}
	if rollout := from.Status.Troth.Rollout; rollout != nil && !from.changed {
		if rollout.Phase == api.RolloutComplete || rollout.Proven && status.Troth.Workflow.Version == "" {
			return rollout.Target
		}
		return cmp.Or(status.Troth.Workflow.Version, rollout.Previous)
	}
	return from.CurrentVersion()
}

func (p *previewer) compile(ctx context.Context, from *offer, version string) (compiled, error) {
	if known, found := from.versions[version]; found {
		return known, nil
	}
	promise, served := from.Promise, from.api
	if version != from.CurrentVersion() {
		var revisions api.PromiseRevisionList
		if err := p.cluster.List(ctx, &revisions, client.MatchingLabels{api.PromiseNameLabel: from.Name}); err != nil {
			return compiled{}, fmt.Errorf("reading version %s, which it is bound to: %w", version, err)
		}
		revision := workflow.RevisionAt(revisions.Items, version)
		if revision == nil {
			return compiled{}, fmt.Errorf("it is bound to version %s, which the Promise does not have; correct its ResourceBinding", version)
		}
		promise = from.DeepCopy()
		promise.Spec = revision.Spec.PromiseSpec
		workflow.SetLabel(promise, api.PromiseVersionLabel, version)
		served, _ = offline.APIOf(promise) // Compiling it gives the same error.
	}
	renderer, err := p.Machine.For(promise, p.defaults)
	if err == nil {
		from.versions[version] = compiled{renderer, served}
	}
	return compiled{renderer, served}, err
}
