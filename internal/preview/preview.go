// Package preview says how applying Promises and requests would change what is delivered. It runs their workflows on this
// machine, as dry runs, and compares the output with the platform's Works. It changes nothing on the platform or in a store.
package preview

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/workflow"
	"github.com/troth-platform/troth/internal/offline"
	"github.com/troth-platform/troth/internal/render"
	"github.com/troth-platform/troth/internal/render/platform"
	"github.com/troth-platform/troth/lib/kube"
	"github.com/troth-platform/troth/lib/settings"
	"github.com/troth-platform/troth/pipelines"
)

// Options say what to preview.
type Options struct {
	Config  *rest.Config
	Machine *render.Machine
	// Namespace is that of the requests that name none.
	Namespace string
	Documents []*offline.Document
	// Warn hears of documents that are left out.
	Warn func(string)
}

type previewer struct {
	Options
	cluster  client.Client
	platform *platform.Live
	defaults settings.Workflows
	// offers are the platform's Promises, with the changes of the documents.
	offers []*offer
	// subjects are the workflows that would run, in order.
	subjects []subject
	report   Report
}

// subject is one workflow that would run again.
type subject struct {
	owner    pipelines.Owner
	renderer *render.Renderer
	request  *unstructured.Unstructured
	// worksIn is the namespace of its present Works.
	worksIn string
	notes   []string
}

// Run previews the documents. A pipeline's failure is in the report, and is no error.
func Run(ctx context.Context, options Options) (Report, error) {
	p := &previewer{Options: options, report: Report{Effects: []Effect{}}}
	var err error
	if p.cluster, err = client.New(options.Config, client.Options{Scheme: kube.NewScheme()}); err != nil {
		return p.report, err
	}
	if p.platform, err = platform.NewLive(options.Config, p.cluster); err != nil {
		return p.report, err
	}
	if err := p.gather(ctx); err != nil {
		return p.report, err
	}
	effects := make([]Effect, len(p.subjects))
	var group errgroup.Group
	group.SetLimit(runtime.NumCPU())
	namesakes := render.Namesakes{}
	for i, one := range p.subjects {
		earlier := namesakes.Before(one.request)
		group.Go(func() error {
			var err error
			if effects[i], err = p.effectOn(ctx, one, earlier); err != nil {
				effects[i].Error = err.Error()
			}
			return ctx.Err()
		})
	}
	err = group.Wait()
	p.report.Effects = append(effects, p.report.Effects...)
	p.report.Differs = slices.ContainsFunc(effects, func(effect Effect) bool { return len(effect.Changes) > 0 || effect.Incomplete })
	return p.report, err
}

// gather works out which workflows would run. Promises come first, since a request may be meant for one of them.
func (p *previewer) gather(ctx context.Context) error {
	if err := p.readOffers(ctx); err != nil {
		return err
	}
	// Few may read the settings, and they seldom bear on output.
	if configured, err := settings.Load(ctx, p.cluster); err == nil {
		p.defaults = configured.Workflows
	}
	var requests []*offline.Document
	for _, document := range p.Documents {
		if !document.IsPromise() {
			requests = append(requests, document)
		} else if err := p.proposePromise(ctx, document); err != nil {
			return err
		}
	}
	previewed := len(p.Documents) - len(requests)
	for _, document := range requests {
		at := slices.IndexFunc(p.offers, func(one *offer) bool { return one.api != nil && one.api.Serves(document) })
		if at < 0 {
			p.Warn(fmt.Sprintf("%s: %s %s is left out, since no Promise serves its kind", placeOf(document), document.GetKind(), document.GetName()))
			continue
		}
		previewed++
		if err := p.proposeRequest(ctx, p.offers[at], document); err != nil {
			return err
		}
	}
	if previewed == 0 {
		return errors.New("the files hold no Promise, and no request of a Promise that the platform has; see troth catalog")
	}
	for _, one := range p.offers {
		if one.changed {
			if err := p.addExisting(ctx, one); err != nil {
				return err
			}
		}
	}
	return nil
}

func placeOf(document *offline.Document) string {
	return offline.Problem{File: document.File, Line: document.Line("kind")}.Place()
}

// leave records that an owner's workflow would not run.
func (p *previewer) leave(owner pipelines.Owner, why string) {
	p.report.Effects = append(p.report.Effects, Effect{Owner: owner, Changes: []Change{}, Notes: []string{why}})
}

func (p *previewer) effectOn(ctx context.Context, one subject, earlier []string) (Effect, error) {
	effect := Effect{Owner: one.owner, Changes: []Change{}, Notes: one.notes}
	live, err := p.delivered(ctx, one)
	if err != nil {
		return effect, fmt.Errorf("reading what is delivered: %w", err)
	}
	result, err := one.renderer.Render(ctx, render.Job{
		Part:     workflow.Part{Request: one.request, Published: live.published, Works: live.works, Earlier: earlier},
		Observed: live.observed, Preview: &render.Preview{Platform: p.platform, Types: live.types},
	})
	if err != nil {
		return effect, err
	}
	for _, pipeline := range live.unreported {
		effect.Notes = append(effect.Notes, fmt.Sprintf("The pipeline %q is shown a simulated worker, since its agent has not reported, or you may not read the PlacementReport.", pipeline))
	}
	effect.compare(live.groups, result)
	return effect, nil
}

// worksNamespace is where the Works of a Promise, or of its requests in namespace, are.
func worksNamespace(promise *api.Promise, namespace string) string {
	return cmp.Or(promise.Spec.Workflows.Config.PipelineNamespace, namespace, api.SystemNamespace)
}
