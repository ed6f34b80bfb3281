package offline

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/admission"
	"github.com/troth-platform/troth/pipelines/container"
)

// podFaults stands in for admission's dry run of a Job. Kubernetes' own rules for pods
// are in no library, so these are the ones that a pipeline's fields commonly break.
func podFaults(job admission.PipelineJob) field.ErrorList {
	spec, pod, at := &job.Pipeline.Spec, &job.Job.Spec.Template.Spec, job.At.Child("spec")
	faults := apivalidation.ValidateAnnotations(job.Pipeline.Metadata.Annotations, job.At.Child("metadata", "annotations"))
	faults = append(faults, metavalidation.ValidateLabels(spec.NodeSelector, at.Child("nodeSelector"))...)
	if account := spec.RBAC.ServiceAccount; account != "" {
		faults = append(faults, broken(at.Child("rbac", "serviceAccount"), account, validation.IsDNS1123Subdomain)...)
	}
	volumes := map[string]int{}
	for _, volume := range pod.Volumes {
		volumes[volume.Name]++
	}
	for i, volume := range spec.Volumes {
		at := at.Child("volumes").Index(i).Child("name")
		if faults = append(faults, broken(at, volume.Name, validation.IsDNS1123Label)...); volumes[volume.Name] > 1 {
			faults = append(faults, field.Invalid(at, volume.Name, "another volume of the pod has this name"))
		}
	}
	for i := range spec.Containers {
		faults = append(faults, containerFaults(&spec.Containers[i], volumes, at.Child("containers").Index(i))...)
	}
	return faults
}

func containerFaults(c *api.Container, volumes map[string]int, at *field.Path) (faults field.ErrorList) {
	if policies := []corev1.PullPolicy{corev1.PullAlways, corev1.PullIfNotPresent, corev1.PullNever}; c.ImagePullPolicy != "" && !slices.Contains(policies, c.ImagePullPolicy) {
		faults = append(faults, field.NotSupported(at.Child("imagePullPolicy"), string(c.ImagePullPolicy), policies))
	}
	for i, variable := range c.Env {
		at := at.Child("env").Index(i)
		if faults = append(faults, broken(at.Child("name"), variable.Name, validation.IsRelaxedEnvVarName)...); variable.Value != "" && variable.ValueFrom != nil {
			faults = append(faults, field.Forbidden(at.Child("valueFrom"), "cannot be set beside value; remove one of them"))
		}
	}
	paths := sets.New[string]()
	for _, mount := range container.ContractMounts() {
		paths.Insert(mount.MountPath)
	}
	for i, mount := range c.VolumeMounts {
		at := at.Child("volumeMounts").Index(i)
		if volumes[mount.Name] == 0 {
			faults = append(faults, field.Invalid(at.Child("name"), mount.Name, "the pipeline has no such volume; list it in its spec.volumes"))
		}
		if mount.MountPath == "" {
			faults = append(faults, field.Required(at.Child("mountPath"), ""))
		} else if paths.Has(mount.MountPath) {
			faults = append(faults, field.Invalid(at.Child("mountPath"), mount.MountPath, "another volume is mounted there"))
		}
		paths.Insert(mount.MountPath)
	}
	if c.Resources != nil {
		for name, request := range c.Resources.Requests {
			if limit, set := c.Resources.Limits[name]; set && request.Cmp(limit) > 0 {
				faults = append(faults, field.Invalid(at.Child("resources", "requests").Key(string(name)), request.String(), fmt.Sprintf("must be at most its limit of %s", &limit)))
			}
		}
	}
	return faults
}

func broken(at *field.Path, name string, rule func(string) []string) field.ErrorList {
	if name == "" {
		return field.ErrorList{field.Required(at, "")}
	}
	if causes := rule(name); len(causes) > 0 {
		return field.ErrorList{field.Invalid(at, name, strings.Join(causes, "; "))}
	}
	return nil
}
