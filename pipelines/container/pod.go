// Package container turns a run into the pod that Kratix's container contract
// describes. The packages job and local execute that one pod in different ways.
package container

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/manifest"
	"github.com/troth-platform/troth/pipelines"
	"github.com/troth-platform/troth/pipelines/bundle"
)

// The volumes of the contract's three folders.
const (
	InputVolume    = "shared-input"
	OutputVolume   = "shared-output"
	MetadataVolume = "shared-metadata"
)

// InputSubPath is the folder of InputVolume that containers see. Mounting a
// subfolder makes object.yaml a regular file, and not one of the kubelet's links.
const InputSubPath = "input"

const (
	defaultBackoffLimit = 6
	causeLogLines       = 20
	causeLogBytes       = 2048
)

// Pod is the pod of a run: the author's containers, as init containers so that
// they run in order. The executor fills InputVolume, here an emptyDir, with
// InputSubPath/object.yaml, and collects the other two volumes afterwards.
func Pod(run *pipelines.Run) corev1.PodTemplateSpec {
	spec := run.Pipeline.Spec.DeepCopy()
	pod := corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Namespace: run.Namespace, Labels: labels(run), Annotations: maps.Clone(run.Pipeline.Metadata.Annotations)},
		Spec: corev1.PodSpec{
			RestartPolicy:      cmp.Or(spec.RestartPolicy, corev1.RestartPolicyOnFailure),
			ServiceAccountName: ServiceAccount(run),
			ImagePullSecrets:   spec.ImagePullSecrets,
			NodeSelector:       spec.NodeSelector,
			Tolerations:        spec.Tolerations,
			Volumes:            append([]corev1.Volume{scratch(InputVolume), scratch(OutputVolume), scratch(MetadataVolume)}, spec.Volumes...),
		},
	}
	for _, c := range spec.Containers {
		pod.Spec.InitContainers = append(pod.Spec.InitContainers, corev1.Container{
			Name:                     c.Name,
			Image:                    c.Image,
			Command:                  c.Command,
			Args:                     c.Args,
			Env:                      append(Environment(run), c.Env...),
			EnvFrom:                  c.EnvFrom,
			VolumeMounts:             slices.Concat(ContractMounts(), c.VolumeMounts),
			ImagePullPolicy:          cmp.Or(c.ImagePullPolicy, run.Defaults.ImagePullPolicy),
			SecurityContext:          cmp.Or(c.SecurityContext, run.Defaults.SecurityContext.DeepCopy()),
			Resources:                ptr.Deref(c.Resources, DefaultResources(run)),
			TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
		})
	}
	return pod
}

// ContractMounts are the three folders that every container has.
func ContractMounts() []corev1.VolumeMount {
	return []corev1.VolumeMount{
		{Name: InputVolume, MountPath: bundle.InputDir, SubPath: InputSubPath, ReadOnly: true},
		{Name: OutputVolume, MountPath: bundle.OutputDir},
		{Name: MetadataVolume, MountPath: bundle.MetadataDir},
	}
}

// legacyMounts are the folders of the 2022 format. Its images build in /input, so that is writable.
func legacyMounts() []corev1.VolumeMount {
	return []corev1.VolumeMount{
		{Name: InputVolume, MountPath: "/input", SubPath: InputSubPath},
		{Name: OutputVolume, MountPath: "/output"},
		{Name: MetadataVolume, MountPath: "/metadata"},
	}
}

// Input is the content of object.yaml.
func Input(run *pipelines.Run) ([]byte, error) {
	object := cmp.Or(run.Shown, run.Object).DeepCopy()
	object.SetManagedFields(nil)
	input, err := manifest.Marshal(object.Object, bundle.MaxInputBytes)
	if err != nil {
		return nil, fmt.Errorf("the object cannot be written as %s: %w", bundle.InputFile, err)
	}
	return input, nil
}

// ServiceAccount names the account that a run's containers act as.
func ServiceAccount(run *pipelines.Run) string {
	return cmp.Or(run.Pipeline.Spec.RBAC.ServiceAccount, run.PipelineID())
}

// BackoffLimit is how often a run's failing containers are retried.
func BackoffLimit(run *pipelines.Run) int32 {
	return ptr.Deref(cmp.Or(run.Pipeline.Spec.JobOptions.BackoffLimit, run.Defaults.Jobs.BackoffLimit), defaultBackoffLimit)
}

// DefaultResources apply to a container that sets none.
func DefaultResources(run *pipelines.Run) corev1.ResourceRequirements {
	if run.Defaults.Resources != nil {
		return *run.Defaults.Resources.DeepCopy()
	}
	list := func(cpu, bytes string) corev1.ResourceList {
		return corev1.ResourceList{
			corev1.ResourceCPU:              resource.MustParse(cpu),
			corev1.ResourceMemory:           resource.MustParse(bytes),
			corev1.ResourceEphemeralStorage: resource.MustParse(bytes),
		}
	}
	return corev1.ResourceRequirements{Requests: list("100m", "128Mi"), Limits: list("200m", "256Mi")}
}

// ExitCause words a container's failure, with the end of its log.
func ExitCause(name string, exitCode int, log string) string {
	return withLog(fmt.Sprintf("container %q exited with code %d", name, exitCode), log)
}

// TimeoutCause words a container's being stopped at its run's time limit.
func TimeoutCause(name string, limit time.Duration, log string) string {
	return withLog(fmt.Sprintf("container %q was stopped at the execution.timeout of %s", name, limit), log)
}

func withLog(cause, log string) string {
	log = strings.TrimSpace(log[max(0, len(log)-causeLogBytes):])
	if log == "" {
		return cause + " and logged nothing"
	}
	lines := strings.Split(strings.ToValidUTF8(log, "?"), "\n")
	return cause + ": " + strings.Join(lines[max(0, len(lines)-causeLogLines):], "\n")
}

// logStart finds where withLog has put a log.
var logStart = regexp.MustCompile(`container "[^"]*" (?:exited with code -?\d+|was stopped at the execution\.timeout of [^\s:]+)(: )`)

// SplitCause parts what ExitCause and TimeoutCause join. Any other cause has no log.
func SplitCause(cause string) (words string, log []string) {
	at := logStart.FindStringSubmatchIndex(cause)
	if at == nil {
		return cause, nil
	}
	return cause[:at[2]], strings.Split(cause[at[3]:], "\n")
}

// StartCause words why a container cannot start.
func StartCause(name, why string) string {
	return fmt.Sprintf("container %q cannot start: %s", name, why)
}

func scratch(name string) corev1.Volume {
	return corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}
}

func labels(run *pipelines.Run) map[string]string {
	all := map[string]string{
		"app.kubernetes.io/managed-by": "Kratix",
		api.PromiseNameLabel:           run.Owner.Promise,
		api.WorkflowTypeLabel:          run.Owner.WorkflowType(),
		api.WorkflowActionLabel:        string(run.Action),
		api.PipelineNameLabel:          run.Pipeline.Metadata.Name,
		api.HashLabel:                  run.Inputs,
	}
	if !run.Owner.IsPromise() {
		all[api.ResourceNameLabel] = run.Owner.Name
		if run.SharedNamespace {
			all[api.ResourceNamespaceLabel] = run.Owner.Namespace
		}
	}
	maps.Copy(all, run.Pipeline.Metadata.Labels)
	all[api.RunLabel] = run.ID
	return all
}

// Environment is what the contract gives every container.
func Environment(run *pipelines.Run) []corev1.EnvVar {
	kind := run.Object.GroupVersionKind()
	variables := []corev1.EnvVar{
		{Name: "KRATIX_WORKFLOW_TYPE", Value: run.Owner.WorkflowType()},
		{Name: "KRATIX_WORKFLOW_ACTION", Value: string(run.Action)},
		{Name: "KRATIX_PROMISE_NAME", Value: run.Owner.Promise},
		{Name: "KRATIX_PIPELINE_NAME", Value: run.Pipeline.Metadata.Name},
		{Name: "KRATIX_OBJECT_KIND", Value: kind.Kind},
		{Name: "KRATIX_OBJECT_GROUP", Value: kind.Group},
		{Name: "KRATIX_OBJECT_VERSION", Value: kind.Version},
		{Name: "KRATIX_OBJECT_NAME", Value: run.Object.GetName()},
		{Name: "KRATIX_OBJECT_NAMESPACE", Value: run.Owner.Namespace},
		{Name: "KRATIX_CRD_PLURAL", Value: run.Plural},
		{Name: "KRATIX_CLUSTER_SCOPED", Value: strconv.FormatBool(run.Owner.IsPromise())},
	}
	if run.DryRun {
		variables = append(variables, corev1.EnvVar{Name: "KRATIX_DRY_RUN", Value: "true"})
	}
	return variables
}
