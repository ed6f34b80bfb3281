package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Pipeline is one step of a workflow. It is embedded in a Promise and has no CRD.
type Pipeline struct {
	// APIVersion is platform.kratix.io/v1alpha1.
	APIVersion string `json:"apiVersion"`
	// Kind is Pipeline.
	Kind string `json:"kind"`
	// Metadata gives the name. Labels go on the Job and its pod, annotations on the pod.
	Metadata metav1.ObjectMeta `json:"metadata,omitzero"`
	Spec     PipelineSpec      `json:"spec,omitzero"`
}

// PipelineSpec says what a pipeline runs: a composition, a webhook or containers. The other fields are for containers,
// and those with no description mean what they do in a pod.
type PipelineSpec struct {
	// Compose makes the output from templates.
	Compose *Composition `json:"compose,omitempty"`
	// Webhook asks a hook for the output.
	Webhook *Webhook `json:"webhook,omitempty"`
	// Containers run one at a time, in order.
	Containers       []Container                   `json:"containers,omitempty"`
	Volumes          []corev1.Volume               `json:"volumes,omitempty"`
	ImagePullSecrets []corev1.LocalObjectReference `json:"imagePullSecrets,omitempty"`
	NodeSelector     map[string]string             `json:"nodeSelector,omitempty"`
	Tolerations      []corev1.Toleration           `json:"tolerations,omitempty"`
	// RestartPolicy is OnFailure (the default) or Never.
	RestartPolicy corev1.RestartPolicy `json:"restartPolicy,omitempty"`
	JobOptions    JobOptions           `json:"jobOptions,omitzero"`
	RBAC          PipelineRBAC         `json:"rbac,omitzero"`
	// Execution says whether each run is a Job, or takes place in a pod that stays up.
	Execution Execution `json:"execution,omitzero"`
}

// ExecutionMode is how a pipeline's containers are run.
type ExecutionMode string

// The modes of execution.
const (
	// ExecutionJob gives each run a pod of its own.
	ExecutionJob ExecutionMode = "Job"
	// ExecutionWarm runs one after another in pods that stay up.
	ExecutionWarm ExecutionMode = "Warm"
)

// Execution chooses how a pipeline's containers are run. All but the mode is for warm pods.
type Execution struct {
	// Mode is Job or Warm. The default is the setting workflows.defaultExecutionMode, or else Job.
	Mode ExecutionMode `json:"mode,omitempty"`
	// MaxPods is how many pods the pipeline may have in one namespace, from 1 to 100. The default is 10.
	MaxPods *int32 `json:"maxPods,omitempty"`
	// Timeout is how long one try of a run may take, from 1s to 24h. The default is 10m.
	Timeout string `json:"timeout,omitempty"`
	// IdleTimeout is how long a pod stays up with nothing to run, from 1s to 1h. The default is 5m.
	IdleTimeout string `json:"idleTimeout,omitempty"`
}

// IsEvaluated reports whether the manager works out the pipeline's output itself, with no container.
func (s *PipelineSpec) IsEvaluated() bool { return s.Compose != nil || s.Webhook != nil }

// Container is the part of a Kubernetes container that a pipeline may set.
type Container struct {
	Name            string                       `json:"name,omitempty"`
	Image           string                       `json:"image,omitempty"`
	Command         []string                     `json:"command,omitempty"`
	Args            []string                     `json:"args,omitempty"`
	Env             []corev1.EnvVar              `json:"env,omitempty"`
	EnvFrom         []corev1.EnvFromSource       `json:"envFrom,omitempty"`
	VolumeMounts    []corev1.VolumeMount         `json:"volumeMounts,omitempty"`
	ImagePullPolicy corev1.PullPolicy            `json:"imagePullPolicy,omitempty"`
	SecurityContext *corev1.SecurityContext      `json:"securityContext,omitempty"`
	Resources       *corev1.ResourceRequirements `json:"resources,omitempty"`
}

// JobOptions tunes a pipeline's Job.
type JobOptions struct {
	// BackoffLimit is how often a failing container is retried. The default is 6.
	BackoffLimit *int32 `json:"backoffLimit,omitempty"`
}

// PipelineRBAC gives a pipeline its identity and rights on the platform.
type PipelineRBAC struct {
	// ServiceAccount replaces the default name, <promise>-<type>-<action>-<pipeline>.
	ServiceAccount string       `json:"serviceAccount,omitempty"`
	Permissions    []Permission `json:"permissions,omitempty"`
}

// Permission is an RBAC rule and the place where it applies.
type Permission struct {
	rbacv1.PolicyRule `json:",inline"`

	// ResourceNamespace is a namespace, or * for all. The default is the one where the pipeline runs.
	ResourceNamespace string `json:"resourceNamespace,omitempty"`
}
