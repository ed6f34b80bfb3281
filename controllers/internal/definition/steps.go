package definition

import (
	"k8s.io/apimachinery/pkg/util/validation/field"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/pipelines"
	"github.com/troth-platform/troth/pipelines/compose"
	"github.com/troth-platform/troth/pipelines/webhook"
)

// compile checks the steps that run no container, and keeps the compositions.
func (d *Definition) compile(workflows Workflows, options compose.Options, at *field.Path) error {
	var problems field.ErrorList
	for i, pipeline := range workflows.Configure {
		switch spec, at := &pipeline.Spec, at.Child("configure").Index(i).Child("spec"); {
		case spec.Compose != nil:
			composition, faults := compose.Compile(spec.Compose, options, at.Child("compose"))
			if d.Compositions == nil {
				d.Compositions = map[*api.Pipeline]pipelines.Evaluator{}
			}
			d.Compositions[pipeline], problems = composition, append(problems, faults...)
		case spec.Webhook != nil && options.ForPromise:
			problems = append(problems, field.Forbidden(at.Child("webhook"), "a hook's parent is a request; move this pipeline to spec.workflows.resource.configure"))
		case spec.Webhook != nil:
			problems = append(problems, webhook.Validate(spec.Webhook, at.Child("webhook"))...)
		}
	}
	for i, pipeline := range workflows.Delete {
		if pipeline.Spec.IsEvaluated() {
			problems = append(problems, field.Forbidden(at.Child("delete").Index(i).Child("spec"),
				"a delete pipeline runs containers; what compose and webhook publish is removed without one, and a hook takes part through webhook.finalize"))
		}
	}
	return problems.ToAggregate()
}
