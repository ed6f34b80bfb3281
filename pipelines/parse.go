package pipelines

import (
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/json"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
)

// Parse reads one list of a Promise's pipelines. An error names the field, below at.
func Parse(written []runtime.RawExtension, at *field.Path) ([]*api.Pipeline, error) {
	parsed, seen := make([]*api.Pipeline, len(written)), sets.New[string]()
	for i, raw := range written {
		pipeline := &api.Pipeline{}
		unknown, err := json.UnmarshalStrict(raw.Raw, pipeline)
		if err = errors.Join(append(unknown, err)...); err != nil {
			return nil, fmt.Errorf("%s: %w", at.Index(i), err)
		}
		problems := validate(pipeline, at.Index(i))
		if seen.Has(pipeline.Metadata.Name) {
			problems = append(problems, field.Duplicate(at.Index(i).Child("metadata", "name"), pipeline.Metadata.Name))
		}
		if len(problems) > 0 {
			return nil, problems.ToAggregate()
		}
		seen.Insert(pipeline.Metadata.Name)
		parsed[i] = pipeline
	}
	return parsed, nil
}

func validate(pipeline *api.Pipeline, at *field.Path) field.ErrorList {
	var problems field.ErrorList
	if want := api.GroupVersion.String(); pipeline.APIVersion != want {
		problems = append(problems, field.NotSupported(at.Child("apiVersion"), pipeline.APIVersion, []string{want}))
	}
	if pipeline.Kind != api.PipelineKind {
		problems = append(problems, field.NotSupported(at.Child("kind"), pipeline.Kind, []string{api.PipelineKind}))
	}
	// The name goes into Job names and label values.
	problems = append(problems, checkName(at.Child("metadata", "name"), pipeline.Metadata.Name, validation.IsDNS1123Subdomain, validation.IsValidLabelValue)...)
	problems = append(problems, metavalidation.ValidateLabels(pipeline.Metadata.Labels, at.Child("metadata", "labels"))...)

	spec, at := &pipeline.Spec, at.Child("spec")
	if spec.IsEvaluated() {
		return append(problems, validateEvaluated(spec, at)...)
	}
	if policies := sets.New("", corev1.RestartPolicyOnFailure, corev1.RestartPolicyNever); !policies.Has(spec.RestartPolicy) {
		problems = append(problems, field.NotSupported(at.Child("restartPolicy"), spec.RestartPolicy, sets.List(policies.Delete(""))))
	}
	if limit := spec.JobOptions.BackoffLimit; limit != nil && *limit < 0 {
		problems = append(problems, field.Invalid(at.Child("jobOptions", "backoffLimit"), *limit, "must not be negative"))
	}
	_, refused := ReadExecution(spec.Execution, at.Child("execution"))
	problems = append(problems, refused...)
	containers := sets.New[string]()
	for i, container := range spec.Containers {
		at := at.Child("containers").Index(i)
		problems = append(problems, checkName(at.Child("name"), container.Name, validation.IsDNS1123Label)...)
		if containers.Has(container.Name) {
			problems = append(problems, field.Duplicate(at.Child("name"), container.Name))
		}
		containers.Insert(container.Name)
		if container.Image == "" {
			problems = append(problems, field.Required(at.Child("image"), ""))
		}
	}
	return problems
}

// validateEvaluated refuses what would have no effect in a pipeline that runs no pod.
func validateEvaluated(spec *api.PipelineSpec, at *field.Path) (problems field.ErrorList) {
	const oneKind = "a pipeline has one of compose, webhook and containers; put each in a pipeline of its own, and list them in order"
	if spec.Compose != nil && spec.Webhook != nil {
		problems = append(problems, field.Forbidden(at.Child("webhook"), oneKind))
	}
	if len(spec.Containers) > 0 {
		return append(problems, field.Forbidden(at.Child("containers"), oneKind))
	}
	for _, setting := range []struct {
		name string
		set  bool
	}{
		{"volumes", len(spec.Volumes) > 0}, {"imagePullSecrets", len(spec.ImagePullSecrets) > 0},
		{"nodeSelector", len(spec.NodeSelector) > 0}, {"tolerations", len(spec.Tolerations) > 0},
		{"restartPolicy", spec.RestartPolicy != ""}, {"jobOptions", spec.JobOptions.BackoffLimit != nil},
		{"rbac", spec.RBAC.ServiceAccount != "" || len(spec.RBAC.Permissions) > 0},
		{"execution", spec.Execution != api.Execution{}},
	} {
		if setting.set {
			problems = append(problems, field.Forbidden(at.Child(setting.name), "applies only to a pipeline of containers; leave it out"))
		}
	}
	return problems
}

func checkName(at *field.Path, name string, rules ...func(string) []string) field.ErrorList {
	if name == "" {
		return field.ErrorList{field.Required(at, "")}
	}
	for _, rule := range rules {
		if broken := rule(name); len(broken) > 0 {
			return field.ErrorList{field.Invalid(at, name, strings.Join(broken, "; "))}
		}
	}
	return nil
}
