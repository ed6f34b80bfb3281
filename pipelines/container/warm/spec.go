package warm

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/names"
	"github.com/troth-platform/troth/pipelines"
	"github.com/troth-platform/troth/pipelines/container"
	"github.com/troth-platform/troth/pipelines/container/job"
	"github.com/troth-platform/troth/pipelines/runner"
	"github.com/troth-platform/troth/pipelines/runner/wire"
)

const (
	// Audience is that of the token with which a warm pod connects. A Job's token gets no run with it.
	Audience = "troth.dev/warm"

	charterAnnotation = "troth.dev/pool"
	// stampAnnotation holds a hash of what the pod was made from.
	stampAnnotation = "troth.dev/stamp"
	// runLabelValue lets a warm pod through the NetworkPolicies and into the cache that select pipelines' pods.
	runLabelValue = "warm"

	installContainer   = "troth-install"
	conductorContainer = "troth-conductor"
	ownVolume          = "troth-runner"

	// defaultLogLife is how long a pod that has ended is kept for its logs.
	defaultLogLife = 24 * time.Hour
)

// variableName tells a reference from a shell's $(command with arguments).
var variableName = regexp.MustCompile(`^[-._a-zA-Z0-9]+$`)

type poolKey struct{ namespace, id string }

// keyOf keeps apart two pipelines whose PipelineIDs are alike.
func keyOf(run *pipelines.Run) poolKey {
	return poolKey{run.Namespace, names.ID(run.Owner.Promise, run.PipelineID(), run.Revision.Version, run.Revision.Hash)}
}

// charter is what a leader needs to know of a pool that has had no run since it took over. Each pod carries it.
type charter struct {
	Promise     string             `json:"promise"`
	Revision    pipelines.Revision `json:"revision"`
	IdleTimeout metav1.Duration    `json:"idleTimeout"`
	LogLife     metav1.Duration    `json:"logLife"`
}

func charterOf(run *pipelines.Run) charter {
	c := charter{Promise: run.Owner.Promise, Revision: run.Revision}
	c.IdleTimeout.Duration, c.LogLife.Duration = boundsOf(run).IdleTimeout, defaultLogLife
	if seconds := run.Defaults.Jobs.PodTTLSeconds; seconds > 0 {
		c.LogLife.Duration = time.Duration(seconds) * time.Second
	}
	return c
}

func boundsOf(run *pipelines.Run) pipelines.Bounds {
	// The pipeline was checked when it was parsed.
	bounds, _ := pipelines.ReadExecution(run.Pipeline.Spec.Execution, nil)
	return bounds
}

func poolOf(pod *corev1.Pod) (_ poolKey, c charter, ours bool) {
	key := poolKey{pod.Namespace, pod.Labels[api.PoolLabel]}
	ours = key.id != "" && json.Unmarshal([]byte(pod.Annotations[charterAnnotation]), &c) == nil
	return key, c, ours
}

// build gives a pod, still without a name, for any run like this one. It holds nothing of the run's own.
func build(like *pipelines.Run, endpoint job.Endpoint, stamp string) *corev1.Pod {
	template := container.Pod(like)
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	for _, label := range []string{api.ResourceNameLabel, api.ResourceNamespaceLabel, api.HashLabel} {
		delete(pod.Labels, label)
	}
	maps.Copy(pod.Labels, like.Pipeline.Metadata.Labels)
	pod.Labels[api.RunLabel], pod.Labels[api.PoolLabel] = runLabelValue, keyOf(like).id
	encoded, _ := json.Marshal(charterOf(like)) //nolint:errchkjson // It holds text and durations.
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, charterAnnotation, string(encoded))
	pod.Annotations[stampAnnotation] = stamp

	spec, steps := &pod.Spec, pod.Spec.InitContainers
	own := corev1.VolumeMount{Name: ownVolume, MountPath: wire.Dir}
	spec.RestartPolicy = corev1.RestartPolicyNever
	spec.Volumes = append(spec.Volumes, corev1.Volume{Name: ownVolume, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}})
	install := job.RunnerContainer(installContainer, like, endpoint, "install")
	install.VolumeMounts = []corev1.VolumeMount{own}
	spec.InitContainers = []corev1.Container{install}

	conductor := job.RunnerContainer(conductorContainer, like, endpoint, "conduct", strconv.Itoa(len(steps)))
	for _, mount := range append(container.ContractMounts(), own) {
		mount.ReadOnly = false
		conductor.VolumeMounts = append(conductor.VolumeMounts, mount)
	}
	job.AddCaller(spec, conductor, endpoint, Audience)
	for i, step := range steps {
		written := like.Pipeline.Spec.Containers[i]
		step.Command, step.Args, step.Env = []string{wire.Program, "step", strconv.Itoa(i)}, scratchOf(&like.Pipeline.Spec, written), questionsOf(written)
		step.VolumeMounts = append(step.VolumeMounts, corev1.VolumeMount{Name: ownVolume, MountPath: wire.Dir, ReadOnly: true})
		spec.Containers = append(spec.Containers, step)
	}
	// The end of a log may be another request's, so it must not become the cause of this one's failure.
	for i := range spec.Containers {
		spec.Containers[i].TerminationMessagePolicy = corev1.TerminationMessageReadFile
	}
	return pod
}

// scratchOf lists the folders that a container has to empty, escaped against the kubelet's expansion.
func scratchOf(spec *api.PipelineSpec, c api.Container) (dirs []string) {
	for _, mount := range mountsOf(c) {
		if !mount.ReadOnly && isScratch(spec, mount.Name) {
			dirs = append(dirs, strings.ReplaceAll("/"+strings.TrimPrefix(mount.MountPath, "/"), "$", "$$"))
		}
	}
	return dirs
}

// questionsOf has the kubelet work out what a run's environment needs of the cluster, so that the manager sees no Secret's value.
func questionsOf(c api.Container) (env []corev1.EnvVar) {
	texts := slices.Concat(c.Command, c.Args)
	for i, variable := range c.Env {
		if texts = append(texts, variable.Value); variable.ValueFrom != nil {
			env = append(env, corev1.EnvVar{Name: wire.ValuePrefix + strconv.Itoa(i), ValueFrom: variable.ValueFrom.DeepCopy()})
		}
	}
	referred := sets.New[string]()
	for _, text := range texts {
		referred.Insert(runner.References(text)...)
	}
	for _, name := range sets.List(referred) {
		if variableName.MatchString(name) {
			env = append(env, corev1.EnvVar{Name: wire.ReferencePrefix + name, Value: "$(" + name + ")"})
		}
	}
	return env
}

// commandsOf is what the containers of a run's own pod would be started with.
func commandsOf(run *pipelines.Run, found finding) (commands []wire.Command) {
	var contract []wire.Variable
	for _, variable := range container.Environment(run) {
		contract = append(contract, wire.Variable{Name: variable.Name, Value: variable.Value})
	}
	for _, c := range run.Pipeline.Spec.Containers {
		command := wire.Command{Words: slices.Concat(c.Command, c.Args), Env: slices.Clip(contract)}
		if image := found.commands[c.Image]; len(command.Words) == 0 {
			command.Image = slices.Concat(image.Entrypoint, image.Cmd)
		} else if len(c.Command) == 0 {
			command.Image = image.Entrypoint
		}
		for i, variable := range c.Env {
			passed := wire.Variable{Name: variable.Name, Value: variable.Value}
			if variable.ValueFrom != nil {
				passed.From = wire.ValuePrefix + strconv.Itoa(i)
			}
			command.Env = append(command.Env, passed)
		}
		commands = append(commands, command)
	}
	return commands
}

func nameOf(ref pipelines.Ref) wire.Name {
	if ref.Owner.IsPromise() {
		return wire.Name{ID: ref.ID, Subject: ref.Owner.Promise}
	}
	return wire.Name{ID: ref.ID, Subject: ref.Owner.Namespace + "/" + ref.Owner.Name}
}
