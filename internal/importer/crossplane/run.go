package crossplane

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/internal/importer/draft"
	"github.com/troth-platform/troth/internal/importer/source"
)

// maxRuns bounds how often a value may pass through the composite on its way to a resource.
const maxRuns = 6

// run is one pass over a Composition's patches, as one of Crossplane's reconciles is.
type run struct {
	xr         *composite
	isPipeline bool
	ids        draft.IDs
	composed   []*resource
	externals  []external
	// shared is the environment, and written what patches have written to the composite.
	shared, written node
	changes         []change
	readBack        []path
	// earlier is the run before, whose writes to the composite this one reads.
	earlier    *run
	secretName *term
	at         source.Place
}

// external is an object that is only read.
type external struct {
	api.ComposedResource
	at source.Place
}

// settle repeats the patches until what they write to the composite no longer changes. Only the last run's findings count.
func settle(spec *composition, xr *composite, at source.Place) *run {
	last := &run{}
	for range maxRuns {
		last = newRun(spec, xr, last, at.Muted())
		if reflect.DeepEqual(templateOf(last.written, nil), templateOf(last.earlier.written, nil)) {
			return newRun(spec, xr, last, at)
		}
	}
	at.Refuse("its patches feed a field of the composite back into itself; take the value from the request")
	return newRun(spec, xr, &run{}, at)
}

func newRun(spec *composition, xr *composite, earlier *run, at source.Place) *run {
	r := &run{xr: xr, earlier: earlier, at: at, ids: draft.IDs{}, isPipeline: spec.Mode == "Pipeline" || spec.Mode == "" && len(spec.Pipeline) > 0}
	switch {
	case r.isPipeline:
		if len(spec.Resources)+len(spec.PatchSets) > 0 {
			at.Child("resources").Warn("these and the patch sets are left out, as they have no effect in the mode Pipeline")
		}
		r.prepare(&spec.Environment, at.Child("environment"))
		for i := range spec.Pipeline {
			r.step(&spec.Pipeline[i], at.Child("pipeline").Index(i))
		}
	case spec.Mode == "" || spec.Mode == "Resources":
		if len(spec.Pipeline) > 0 {
			at.Child("pipeline").Warn("is left out, as it has no effect in the mode Resources")
		}
		r.patchAll(&spec.resources, at)
	default:
		at.Child("mode").Refuse("must be Pipeline or Resources")
	}
	r.judgeChanges()
	return r
}

// step knows a function by its input, since whoever installs it chooses its name.
func (r *run) step(s *step, at source.Place) {
	switch inputGroup := (&unstructured.Unstructured{Object: s.Input}).GroupVersionKind().Group; {
	case inputGroup == "pt.fn.crossplane.io":
		var input functionInput
		if source.Decode(s.Input, &input, at.Child("input")) {
			r.patchAll(&input.resources, at.Child("input"))
			r.nameSecret(&input, at.Child("input."+secretField))
		}
	case inputGroup == "environmentconfigs.fn.crossplane.io":
		var input source.Object[environment]
		if source.Decode(s.Input, &input, at.Child("input")) {
			r.prepare(&input.Spec, at.Child("input.spec"))
		}
	case s.Input == nil && strings.Contains(s.FunctionRef.Name, "auto-ready"): // Each resource's readyWhen does its work.
	default:
		at.Child("functionRef").Refuse("%s is a program, and only patch-and-transform, environment-configs and auto-ready can be translated; "+
			"remove the step, and give the Promise resources or a pipeline that do its work", s.FunctionRef.Name)
	}
}

func (r *run) patchAll(input *resources, at source.Place) {
	r.prepare(&input.Environment, at.Child("environment"))
	used := make([]bool, len(input.PatchSets))
	for i := range input.Resources {
		written, own := &input.Resources[i], at.Child("resources").Index(i)
		target := r.resource(written, own)
		if target == nil {
			continue
		}
		routes := r.routes(target.party())
		for j, p := range written.Patches {
			if p.Type != "PatchSet" {
				p.apply(routes, own.Child("patches").Index(j))
				continue
			}
			set := slices.IndexFunc(input.PatchSets, func(set patchSet) bool { return set.Name == p.PatchSetName })
			if set < 0 {
				own.Child("patches").Index(j).Child("patchSetName").Refuse("no patch set is named %q", p.PatchSetName)
				continue
			}
			used[set] = true
			for k, member := range input.PatchSets[set].Patches {
				member.apply(routes, at.Child("patchSets").Index(set).Child("patches").Index(k))
			}
		}
	}
	for i := range used {
		if !used[i] {
			at.Child("patchSets").Index(i).Warn("is left out, as no resource uses it")
		}
	}
}

// compose gives what the run has come to, and tells the draft where each part is from.
func (r *run) compose(d *draft.Draft) *api.Composition {
	composition := &api.Composition{ConnectionDetails: r.connectionDetails()}
	add := func(composed api.ComposedResource, at source.Place) {
		d.Derived(fmt.Sprintf("%s.resources[%d]", draft.ComposeField, len(composition.Resources)), at)
		composition.Resources = append(composition.Resources, composed)
	}
	r.linkSiblings()
	for _, one := range r.composed {
		add(api.ComposedResource{ID: one.id, ReadyWhen: one.readyWhen(), Template: draft.Raw(one.template(r.xr.scope))}, one.at)
	}
	for _, one := range r.externals {
		one.ReadyWhen = []string{existence}
		add(one.ComposedResource, one.at)
	}
	if written, _ := r.written.(*object); written != nil && written.fields["status"] != nil {
		composition.Status = draft.Raw(statusOf(written.fields["status"]))
	}
	d.Derived(draft.ComposeField, r.at)
	return composition
}
