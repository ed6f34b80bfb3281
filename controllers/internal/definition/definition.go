// Package definition reads a Promise's spec into what controllers act on: a CRD
// and lists of pipelines. It does no I/O.
package definition

import (
	"encoding/json"
	"fmt"
	"sync"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/conversion/rules"
	"github.com/troth-platform/troth/lib/manifest"
	"github.com/troth-platform/troth/lib/names"
	"github.com/troth-platform/troth/lib/schedule"
	"github.com/troth-platform/troth/pipelines"
	"github.com/troth-platform/troth/pipelines/compose"
)

// Definition is one generation of a Promise. It is shared, and never changed.
type Definition struct {
	// Hash changes whenever the spec does, its policies aside.
	Hash string
	// Invalid says what is wrong with the spec. The other fields are then incomplete.
	Invalid error
	// CRD is nil for a Promise with no API.
	CRD *apiextensionsv1.CustomResourceDefinition
	// Dependencies is the file of static dependencies, or nil if there are none.
	Dependencies      []byte
	Promise, Resource Workflows
	// Compositions has an entry for each of their pipelines that has one.
	Compositions      map[*api.Pipeline]pipelines.Evaluator
	Selectors         []api.Selector
	PipelineNamespace string
	// Interval is 0 if the spec sets none.
	Interval time.Duration
	// Approval is nil if the spec has no such policy.
	Approval *Approval
	Waves    []Wave

	// outline is the CRD's schema as the API server prunes by it.
	outline func() *structural.Structural
}

// Workflows are the pipelines of a Promise, or of its requests.
type Workflows struct {
	Configure []*api.Pipeline
	// Delete has at most one, since only the first of a list runs.
	Delete []*api.Pipeline
}

// For gives an owner's pipelines for an action.
func (d *Definition) For(owner pipelines.Owner, action api.WorkflowAction) []*api.Pipeline {
	workflows := d.Resource
	if owner.IsPromise() {
		workflows = d.Promise
	}
	if action == api.ActionDelete {
		return workflows.Delete
	}
	return workflows.Configure
}

// Read reads a Promise.
func Read(promise *api.Promise) *Definition { return readSpec(promise.Name, &promise.Spec) }

func readSpec(name string, spec *api.PromiseSpec) *Definition {
	d := &Definition{PipelineNamespace: spec.Workflows.Config.PipelineNamespace}
	d.outline = sync.OnceValue(func() *structural.Structural { return outlineOf(Schema(d.CRD)) })
	d.Invalid = d.read(name, spec.DeepCopy())
	return d
}

func (d *Definition) read(name string, spec *api.PromiseSpec) error {
	policies := spec.Policies
	spec.Policies = api.Policies{}
	encoded, err := json.Marshal(spec)
	if err != nil {
		return err
	}
	d.Hash = names.ID(string(encoded))
	if err := modernize(spec); err != nil {
		return err
	}
	d.Selectors = spec.DestinationSelectors
	for i, selector := range d.Selectors {
		if errs := schedule.CheckExpressions(selector.MatchExpressions, field.NewPath("spec", "destinationSelectors").Index(i).Child("matchExpressions")); len(errs) > 0 {
			return errs.ToAggregate()
		}
	}
	if d.CRD, err = readAPI(name, spec.API); err != nil {
		return fmt.Errorf("spec.api: %w", err)
	}
	if err := rules.Attach(spec.Conversions, d.CRD); err != nil {
		return err
	}
	if err := d.readPolicies(policies); err != nil {
		return err
	}
	if d.Dependencies, err = readDependencies(spec.Dependencies); err != nil {
		return err
	}
	at := field.NewPath("spec", "workflows")
	if interval := spec.Workflows.Config.ReconciliationInterval; interval != "" {
		if d.Interval, err = time.ParseDuration(interval); err != nil {
			return fmt.Errorf("%s: %w", at.Child("config", "reconciliationInterval"), err)
		}
	}
	if d.Promise, err = d.readWorkflows(spec.Workflows.Promise, compose.Options{ForPromise: true}, at.Child("promise")); err != nil {
		return err
	}
	if d.Resource, err = d.readWorkflows(spec.Workflows.Resource, compose.Options{Schema: Schema(d.CRD)}, at.Child("resource")); err != nil || len(spec.XaasRequestPipeline) == 0 {
		return err
	}
	legacy, err := legacyPipeline(spec.XaasRequestPipeline)
	if err == nil {
		d.Resource.Configure = []*api.Pipeline{legacy}
	}
	return err
}

func (d *Definition) readWorkflows(written api.WorkflowActions, options compose.Options, at *field.Path) (workflows Workflows, err error) {
	if workflows.Configure, err = pipelines.Parse(written.Configure, at.Child("configure")); err != nil {
		return workflows, err
	}
	if workflows.Delete, err = pipelines.Parse(written.Delete, at.Child("delete")); err != nil {
		return workflows, err
	}
	err = d.compile(workflows, options, at)
	workflows.Delete = workflows.Delete[:min(len(workflows.Delete), 1)]
	return workflows, err
}

// maxDependencyBytes leaves room for the indentation of all that a Promise can hold.
const maxDependencyBytes = 16 << 20

func asYAML(object []byte) ([]byte, error) {
	var fields map[string]any
	if err := utiljson.Unmarshal(object, &fields); err != nil {
		return nil, err
	}
	return manifest.Marshal(fields, maxDependencyBytes)
}

func readDependencies(objects []runtime.RawExtension) ([]byte, error) {
	var file []byte
	for i, object := range objects {
		var kind runtime.TypeMeta
		if err := json.Unmarshal(object.Raw, &kind); err != nil || kind.APIVersion == "" || kind.Kind == "" {
			return nil, fmt.Errorf("spec.dependencies[%d] must be an object with an apiVersion and a kind", i)
		}
		document, err := asYAML(object.Raw)
		if err != nil {
			return nil, fmt.Errorf("spec.dependencies[%d]: %w", i, err)
		}
		if i > 0 {
			file = append(file, "---\n"...)
		}
		if file = append(file, document...); len(file) > maxDependencyBytes {
			return nil, fmt.Errorf("spec.dependencies take more than %d MiB as YAML; have a pipeline write them", maxDependencyBytes>>20)
		}
	}
	return file, nil
}
