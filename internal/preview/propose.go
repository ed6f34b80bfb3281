package preview

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	apimeta "k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/workflow"
	"github.com/troth-platform/troth/internal/offline"
	"github.com/troth-platform/troth/internal/render"
	"github.com/troth-platform/troth/pipelines"
)

// refusal prefers the problems that can be found with no cluster, since they have their lines.
func refusal(document *offline.Document, problems offline.Problems, err error) error {
	if problems.Err() != nil {
		return problems.Err()
	}
	return fmt.Errorf("%s: %s %s: %w", placeOf(document), document.GetKind(), document.GetName(), err)
}

func (p *previewer) proposePromise(ctx context.Context, document *offline.Document) error {
	written := document.DeepCopy()
	written.SetNamespace("")
	live, err := p.stored(ctx, written)
	if err != nil {
		return refusal(document, nil, err)
	}
	wanted := replacing(live, written)
	workflow.SetLabel(wanted, api.PromiseVersionLabel, written.GetLabels()[api.PromiseVersionLabel])
	changed, err := p.tryOut(ctx, live, wanted)
	// The platform checks the API's schema only once it has the Promise.
	if _, problems := offline.AdmitPromise(ctx, document); err != nil || changed && problems.Err() != nil {
		return refusal(document, problems, err)
	}
	promise := &api.Promise{}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(wanted.Object, promise); err != nil {
		return refusal(document, nil, err)
	}
	owner := pipelines.Owner{Promise: promise.Name}
	at := slices.IndexFunc(p.offers, func(one *offer) bool { return one.Name == promise.Name })
	if at < 0 {
		at, p.offers = len(p.offers), append(p.offers, &offer{})
	}
	switch {
	case p.offers[at].changed:
		return refusal(document, nil, errors.New("it is in the files twice; keep one"))
	case !changed:
		p.leave(owner, unchanged)
		return nil
	}
	// One from standard input has no folders beside it.
	if _, err := os.Stat(document.File); err == nil {
		if err := p.Machine.Build(ctx, document.File, promise); err != nil {
			return err
		}
	}
	proposed := newOffer(promise, p.offers[at].live)
	proposed.changed, p.offers[at] = true, proposed
	version, err := p.compile(ctx, proposed, promise.CurrentVersion())
	p.subjects = append(p.subjects, subject{owner: owner, renderer: version.renderer, worksIn: worksNamespace(cmp.Or(proposed.live, promise), "")})
	return err
}

const unchanged = "It is as the platform has it, so applying it would run no pipeline."

func (p *previewer) proposeRequest(ctx context.Context, from *offer, document *offline.Document) error {
	written := document.DeepCopy()
	written.SetNamespace(cmp.Or(written.GetNamespace(), p.Namespace))
	live, err := p.stored(ctx, written)
	if err != nil {
		return refusal(document, nil, err)
	}
	wanted, changed := replacing(live, written), true
	if !from.changed {
		changed, err = p.tryOut(ctx, live, wanted)
	}
	if from.changed || err != nil {
		// The API server has yet to hear of a changed Promise's schema.
		admitted, problems := from.api.Update(ctx, document, live)
		if err != nil || admitted == nil {
			return refusal(document, problems, err)
		}
		admitted.SetNamespace(written.GetNamespace())
		wanted = replacing(live, admitted)
		wanted.SetGeneration(admitted.GetGeneration())
	}
	owner := pipelines.Owner{Promise: from.Name, Namespace: wanted.GetNamespace(), Name: wanted.GetName()}
	switch {
	case p.has(owner):
		return refusal(document, nil, errors.New("it is in the files twice; keep one"))
	case !changed:
		p.leave(owner, unchanged)
		return nil
	}
	return p.addRequest(ctx, from, wanted, nil)
}

func (p *previewer) has(owner pipelines.Owner) bool {
	return slices.ContainsFunc(p.subjects, func(one subject) bool { return one.owner == owner })
}

// addExisting takes in the requests of a changed Promise that the documents do not have.
func (p *previewer) addExisting(ctx context.Context, from *offer) error {
	if from.live == nil || from.api == nil {
		return nil
	}
	before, err := offline.APIOf(from.live)
	if err != nil {
		return nil //nolint:nilerr // It has served no requests.
	}
	var requests unstructured.UnstructuredList
	requests.SetGroupVersionKind(before.Kind().GroupVersion().WithKind(before.Kind().Kind + "List"))
	if err := p.cluster.List(ctx, &requests); err != nil && !apimeta.IsNoMatchError(err) {
		return fmt.Errorf("listing the requests of Promise %s: %w", from.Name, err)
	}
	proposed := sets.New[pipelines.Owner]()
	for _, one := range p.subjects {
		proposed.Insert(one.owner)
	}
	for i := range requests.Items {
		request := &requests.Items[i]
		owner := pipelines.Owner{Promise: from.Name, Namespace: request.GetNamespace(), Name: request.GetName()}
		status, _ := workflow.StatusOf(request) // Rendering says what is wrong with it.
		switch version := versionOf(request, from); {
		case proposed.Has(owner), request.GetDeletionTimestamp() != nil, status.Troth.Workflow.DryRun:
		case version != from.CurrentVersion():
			p.leave(owner, fmt.Sprintf("It is bound to version %s, which this does not change.", version))
		default:
			if err := p.addRequest(ctx, from, request, objections(ctx, from.api, request)); err != nil {
				return err
			}
		}
	}
	return nil
}

// objections say what a changed schema holds against a request that is stored already, and so stays.
func objections(ctx context.Context, served *offline.API, request *unstructured.Unstructured) (notes []string) {
	written := request.DeepCopy()
	written.SetManagedFields(nil)
	_, problems := served.Create(ctx, offline.FromObject(written))
	for _, problem := range problems.Errors() {
		notes = append(notes, fmt.Sprintf("The new schema would refuse it as a new request: %s: %s", problem.Field, problem.Message))
	}
	return notes
}

func (p *previewer) addRequest(ctx context.Context, from *offer, request *unstructured.Unstructured, notes []string) error {
	owner := pipelines.Owner{Promise: from.Name, Namespace: request.GetNamespace(), Name: request.GetName()}
	version, err := p.compile(ctx, from, versionOf(request, from))
	if err == nil && version.api == nil {
		err = errors.New("the version that it is bound to has no API")
	}
	if err == nil {
		request, err = from.api.At(request, version.api.Kind().Version)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", render.Describe(owner), err)
	}
	if workflow.Labelled(request, api.PausedLabel) || workflow.Labelled(from, api.PausedLabel) {
		notes = append(notes, "It is paused, so this happens only once it is resumed.")
	}
	p.subjects = append(p.subjects, subject{
		owner: owner, renderer: version.renderer, request: request, notes: notes, worksIn: worksNamespace(cmp.Or(from.live, from.Promise), owner.Namespace),
	})
	return nil
}
