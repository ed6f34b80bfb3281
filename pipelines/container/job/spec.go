package job

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/names"
	"github.com/troth-platform/troth/pipelines"
	"github.com/troth-platform/troth/pipelines/bundle"
	"github.com/troth-platform/troth/pipelines/container"
	"github.com/troth-platform/troth/pipelines/runner"
)

const (
	refAnnotation     = "troth.dev/run-ref"
	objectAnnotation  = "troth.dev/object"
	stoppedAnnotation = "troth.dev/stopped"
	// endpointAnnotation holds the mark of the Endpoint that a Job was given.
	endpointAnnotation = "troth.dev/endpoint"

	uploadContainer = "troth-upload"
	unpackContainer = "troth-input"
	tokenVolume     = "troth-token"
	packedVolume    = "troth-packed-input"

	// uploadAudience keeps the upload token from being of any use at the API server.
	uploadAudience = "troth.dev/upload"
	tokenSeconds   = 3600
	runnerUser     = 65532
	// maxAnnotatedInput leaves room, below the limit of 256 KiB, for the pipeline's own annotations.
	maxAnnotatedInput = 192 << 10
)

// Endpoint tells a pod how to reach the manager.
type Endpoint struct {
	// Image holds troth-runner.
	Image string
	// Address is the Service's cluster IP and port, so that pods need no DNS.
	Address string
	// Roots are the certificates of the CAs that lead to the manager's, as PEM, the present one first.
	Roots [][]byte
}

// marks stand for each way in which a pod may know the manager, the present one first.
func (e Endpoint) marks() (marks []string) {
	for _, root := range e.Roots {
		marks = append(marks, names.ID(e.Address, string(root)))
	}
	return marks
}

// build gives a run's Job, still without a name, and the Secret that holds its input if it needs one.
func build(run *pipelines.Run, endpoint Endpoint) (*batchv1.Job, *corev1.Secret, error) {
	input, err := container.Input(run)
	if err != nil {
		return nil, nil, err
	}
	ref, err := json.Marshal(run.Ref)
	if err != nil {
		return nil, nil, err
	}
	pod := container.Pod(run)
	pod.Namespace = ""
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, refAnnotation, string(ref))
	addUploader(&pod.Spec, run, endpoint)

	meta := metav1.ObjectMeta{Namespace: run.Namespace, Labels: maps.Clone(pod.Labels), OwnerReferences: owners(run)}
	var secret *corev1.Secret
	if len(input) > maxAnnotatedInput || embedsSecret(run.Object) || writesInput(&pod.Spec) {
		secret = packInput(&pod.Spec, run, input, *meta.DeepCopy(), endpoint)
	} else {
		annotateInput(&pod, input)
	}
	meta.Annotations = map[string]string{refAnnotation: string(ref)}
	if seconds := run.Defaults.Jobs.PodTTLSeconds; seconds > 0 {
		meta.Annotations[podTTLAnnotation] = fmt.Sprint(seconds)
	}
	if marks := endpoint.marks(); len(marks) > 0 {
		meta.Annotations[endpointAnnotation] = marks[0]
	}
	spec := batchv1.JobSpec{BackoffLimit: new(container.BackoffLimit(run)), PodFailurePolicy: ignoreDisruptions(&pod.Spec), Template: pod}
	return &batchv1.Job{ObjectMeta: meta, Spec: spec}, secret, nil
}

// ignoreDisruptions keeps a drained node from using up the author's retries. Kubernetes allows that only for pods that never restart.
func ignoreDisruptions(pod *corev1.PodSpec) *batchv1.PodFailurePolicy {
	if pod.RestartPolicy != corev1.RestartPolicyNever {
		return nil
	}
	return &batchv1.PodFailurePolicy{Rules: []batchv1.PodFailurePolicyRule{{
		Action:          batchv1.PodFailurePolicyActionIgnore,
		OnPodConditions: []batchv1.PodFailurePolicyOnPodConditionsPattern{{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue}},
	}}}
}

// Sketch is the Job that a run would have, for the API server to check. It cannot be run.
func Sketch(run *pipelines.Run) (*batchv1.Job, error) {
	job, _, err := build(run, Endpoint{Image: "troth-runner"})
	if err != nil {
		return nil, err
	}
	job.Name, job.OwnerReferences = names.Candidate(namePrefix(run), run.ID, 0), nil
	return job, nil
}

func namePrefix(run *pipelines.Run) string {
	parts := []string{"kratix", run.Owner.Promise, run.Owner.Name}
	if run.SharedNamespace {
		parts = append(parts, run.Owner.Namespace)
	}
	parts = append(parts, run.Pipeline.Metadata.Name)
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "-")
}

func owners(run *pipelines.Run) []metav1.OwnerReference {
	if !run.Owner.IsPromise() && run.Owner.Namespace != run.Namespace {
		return nil
	}
	owner := metav1.NewControllerRef(run.Object, run.Object.GroupVersionKind())
	owner.BlockOwnerDeletion = nil
	return []metav1.OwnerReference{*owner}
}

// embedsSecret is true of a Promise with a Secret among its dependencies, which whoever can read pods must not see.
func embedsSecret(object *unstructured.Unstructured) bool {
	return slices.ContainsFunc([]string{"dependencies", "workerClusterResources"}, func(field string) bool {
		dependencies, _, _ := unstructured.NestedFieldNoCopy(object.Object, "spec", field)
		list, _ := dependencies.([]any)
		return slices.ContainsFunc(list, func(dependency any) bool {
			fields, _ := dependency.(map[string]any)
			return fields["kind"] == "Secret"
		})
	})
}

// writesInput is true of a pod that needs more than the downward API's read-only volume.
func writesInput(pod *corev1.PodSpec) bool {
	return slices.ContainsFunc(pod.InitContainers, func(one corev1.Container) bool {
		return slices.ContainsFunc(one.VolumeMounts, func(mount corev1.VolumeMount) bool { return mount.Name == container.InputVolume && !mount.ReadOnly })
	})
}

func annotateInput(pod *corev1.PodTemplateSpec, input []byte) {
	pod.Annotations[objectAnnotation] = string(input)
	at := slices.IndexFunc(pod.Spec.Volumes, func(volume corev1.Volume) bool { return volume.Name == container.InputVolume })
	pod.Spec.Volumes[at].VolumeSource = corev1.VolumeSource{DownwardAPI: &corev1.DownwardAPIVolumeSource{
		Items: []corev1.DownwardAPIVolumeFile{{
			Path:     path.Join(container.InputSubPath, bundle.InputFile),
			FieldRef: &corev1.ObjectFieldSelector{FieldPath: fmt.Sprintf("metadata.annotations['%s']", objectAnnotation)},
		}},
	}}
}

func inputSecretName(runID string) string { return "troth-input-" + runID }

func hasInputSecret(job *batchv1.Job) bool {
	return slices.ContainsFunc(job.Spec.Template.Spec.Volumes, func(volume corev1.Volume) bool { return volume.Name == packedVolume })
}

// packInput compresses the input, because an object can be larger than a Secret may be.
func packInput(pod *corev1.PodSpec, run *pipelines.Run, input []byte, meta metav1.ObjectMeta, endpoint Endpoint) *corev1.Secret {
	var packed bytes.Buffer
	compressed := gzip.NewWriter(&packed)
	// Writing to memory cannot fail.
	_, _ = compressed.Write(input)
	_ = compressed.Close()

	meta.Name = inputSecretName(meta.Labels[api.RunLabel])
	const mounted = "/kratix"
	unpack := RunnerContainer(unpackContainer, run, endpoint, "unpack", path.Join(mounted, container.InputSubPath))
	unpack.VolumeMounts = []corev1.VolumeMount{
		{Name: container.InputVolume, MountPath: mounted},
		{Name: packedVolume, MountPath: path.Dir(runner.PackedInputFile), ReadOnly: true},
	}
	pod.InitContainers = append([]corev1.Container{unpack}, pod.InitContainers...)
	pod.Volumes = append(pod.Volumes, corev1.Volume{Name: packedVolume, VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: meta.Name}}})
	return &corev1.Secret{ObjectMeta: meta, Immutable: new(true), Data: map[string][]byte{path.Base(runner.PackedInputFile): packed.Bytes()}}
}

func addUploader(pod *corev1.PodSpec, run *pipelines.Run, endpoint Endpoint) {
	upload := RunnerContainer(uploadContainer, run, endpoint, "upload", string(run.Action))
	upload.VolumeMounts = []corev1.VolumeMount{
		{Name: container.OutputVolume, MountPath: bundle.OutputDir, ReadOnly: true},
		{Name: container.MetadataVolume, MountPath: bundle.MetadataDir, ReadOnly: true},
	}
	AddCaller(pod, upload, endpoint, uploadAudience)
}

// AddCaller adds the container of ours that calls the manager, which alone gets the pod's token for audience.
func AddCaller(pod *corev1.PodSpec, caller corev1.Container, endpoint Endpoint, audience string) {
	caller.Env = []corev1.EnvVar{
		{Name: runner.AddressVariable, Value: endpoint.Address},
		{Name: runner.AuthorityVariable, Value: string(slices.Concat(endpoint.Roots...))},
	}
	caller.VolumeMounts = append(caller.VolumeMounts, corev1.VolumeMount{Name: tokenVolume, MountPath: path.Dir(runner.TokenFile), ReadOnly: true})
	pod.Containers = append(pod.Containers, caller)
	token := corev1.ServiceAccountTokenProjection{Audience: audience, ExpirationSeconds: new(int64(tokenSeconds)), Path: path.Base(runner.TokenFile)}
	pod.Volumes = append(pod.Volumes, corev1.Volume{Name: tokenVolume, VolumeSource: corev1.VolumeSource{
		Projected: &corev1.ProjectedVolumeSource{Sources: []corev1.VolumeProjection{{ServiceAccountToken: &token}}},
	}})
}

// RunnerContainer runs troth-runner, and fits the restricted Pod Security level.
func RunnerContainer(name string, run *pipelines.Run, endpoint Endpoint, args ...string) corev1.Container {
	return corev1.Container{
		Name:                     name,
		Image:                    endpoint.Image,
		Command:                  append([]string{"troth-runner"}, args...),
		ImagePullPolicy:          cmp.Or(run.Defaults.ImagePullPolicy, corev1.PullIfNotPresent),
		Resources:                container.DefaultResources(run),
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
		SecurityContext: &corev1.SecurityContext{
			RunAsNonRoot:             new(true),
			RunAsUser:                new(int64(runnerUser)),
			ReadOnlyRootFilesystem:   new(true),
			AllowPrivilegeEscalation: new(false),
			Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
			SeccompProfile:           &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
	}
}

// refOf reads the run of a Job or pod. One that names another namespace is not ours.
func refOf(object metav1.Object) (pipelines.Ref, bool) {
	var ref pipelines.Ref
	err := json.Unmarshal([]byte(object.GetAnnotations()[refAnnotation]), &ref)
	return ref, err == nil && ref.Namespace == object.GetNamespace()
}
