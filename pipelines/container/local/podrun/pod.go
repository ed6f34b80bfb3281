// Package podrun does a kubelet's work for the pod of one pipeline run: it
// provides images, variables and volumes, runs the containers in order, and
// collects what they leave. It keeps no state, and works without a cluster.
package podrun

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/util/validation"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/names"
	"github.com/troth-platform/troth/pipelines"
	"github.com/troth-platform/troth/pipelines/bundle"
	"github.com/troth-platform/troth/pipelines/container"
	"github.com/troth-platform/troth/pipelines/container/local/engine"
	"github.com/troth-platform/troth/pipelines/container/local/images"
)

// The parts of a pod's folder.
const (
	logsDir = "logs"
	workDir = "work"
)

// Node is what pods run on.
type Node struct {
	Engine engine.Engine
	Images *images.Store
	// Cluster is nil where there is none. Pods then have no service account, and every Secret and ConfigMap is missing.
	Cluster *Cluster
	// Progress, if set, hears of image pulls.
	Progress io.Writer
}

// Outcome is why an attempt gave no bundle.
type Outcome int

// The outcomes of an attempt that failed.
const (
	// Exited means that a container ran and failed.
	Exited Outcome = iota
	// NotStarted means that a container lacks something that may yet appear.
	NotStarted
	// Refused means that the pod cannot run here as it is written.
	Refused
)

// Failure is the error of an attempt. Its text is a pipelines.State's Cause.
type Failure struct {
	Outcome Outcome
	Cause   string
	// Missing is true if it is for want of a Secret or ConfigMap.
	Missing bool
}

func (f *Failure) Error() string { return f.Cause }

// Pod is one run's pod. Only one goroutine may use it at a time.
type Pod struct {
	// OnStart, if set, is called as each container starts.
	OnStart func()

	node   Node
	dir    string
	pod    corev1.Pod
	input  []byte
	action api.WorkflowAction
	// prepared is true while the volumes are those of the current pass through the containers.
	prepared bool
	next     int
}

// NewPod copies what it needs from run. The pod keeps its files in dir, an absolute path.
func (n Node) NewPod(run *pipelines.Run, dir string) (*Pod, error) {
	input, err := container.Input(run)
	if err != nil {
		return nil, err
	}
	template := container.Pod(run)
	pod := corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Name, pod.UID = podName(run), uuid.NewUUID()
	return &Pod{node: n, dir: dir, pod: pod, input: input, action: run.Action}, nil
}

func podName(run *pipelines.Run) string {
	return names.Candidate(strings.ReplaceAll(run.Owner.Promise+"-"+run.Pipeline.Metadata.Name, ".", "-"), run.ID, 0)
}

// Attempt runs the containers until one fails, and otherwise returns what they
// left. Its error is a *Failure, unless ctx ended. Another attempt goes on as
// the pod's restart policy says.
func (p *Pod) Attempt(ctx context.Context) (*bundle.Bundle, error) {
	if err := p.check(); err != nil {
		return nil, &Failure{Outcome: Refused, Cause: err.Error()}
	}
	for ; p.next < len(p.pod.Spec.InitContainers); p.next++ {
		spec := &p.pod.Spec.InitContainers[p.next]
		exitCode, log, err := p.runContainer(ctx, spec)
		switch {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case errors.Is(err, errUnsupported):
			return nil, &Failure{Outcome: Refused, Cause: container.StartCause(spec.Name, err.Error())}
		case err != nil:
			return nil, &Failure{Outcome: NotStarted, Cause: container.StartCause(spec.Name, err.Error()), Missing: errors.Is(err, errMissing)}
		case exitCode != 0:
			if p.pod.Spec.RestartPolicy == corev1.RestartPolicyNever {
				p.prepared, p.next = false, 0
			}
			return nil, &Failure{Outcome: Exited, Cause: container.ExitCause(spec.Name, exitCode, log)}
		}
	}
	output := p.emptyDir(container.OutputVolume)
	if p.action == api.ActionDelete {
		output = ""
	}
	return bundle.Collect(output, p.emptyDir(container.MetadataVolume)), nil
}

// Close removes the pod's volumes. The containers' logs stay, in logs/NAME.log.
func (p *Pod) Close() error { return RemoveVolumes(p.dir) }

// RemoveVolumes is Close for a pod that another process ran in dir.
func RemoveVolumes(dir string) error { return RemoveAll(filepath.Join(dir, workDir)) }

// RemoveAll is os.RemoveAll for what containers have written, which may
// include folders that are closed to their owner. It follows no links.
func RemoveAll(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	// fs.WalkDir would not enter a folder whose name is not UTF-8.
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = root.Chmod("."+strings.TrimPrefix(path, dir), 0o700)
		}
		return nil
	})
	return os.RemoveAll(dir)
}

// errUnsupported marks what no retry can mend.
var errUnsupported = errors.New("the local executor cannot provide")

var errMissing = errors.New("was not found")

// check does the part of an API server's validation that running the pod relies on.
func (p *Pod) check() error {
	if len(p.pod.Spec.InitContainers) == 0 {
		return errors.New("the pipeline has no containers; add one")
	}
	volumes := map[string]bool{}
	for _, volume := range p.pod.Spec.Volumes {
		if len(validation.IsDNS1123Label(volume.Name)) > 0 || volumes[volume.Name] {
			return fmt.Errorf("volume %q needs a name of its own, of lower-case letters, digits and dashes", volume.Name)
		}
		if err := checkVolume(volume); err != nil {
			return fmt.Errorf("volume %q: %w", volume.Name, err)
		}
		volumes[volume.Name] = true
	}
	for _, spec := range p.pod.Spec.InitContainers {
		if len(validation.IsDNS1123Label(spec.Name)) > 0 {
			return fmt.Errorf("container %q needs a name of lower-case letters, digits and dashes", spec.Name)
		}
		for _, mount := range spec.VolumeMounts {
			if !volumes[mount.Name] {
				return fmt.Errorf("container %q mounts the volume %q, which the pipeline does not have; add it to spec.volumes", spec.Name, mount.Name)
			}
			if mount.MountPath == "" || !filepath.IsLocal(cmp.Or(mount.SubPath, ".")) {
				return fmt.Errorf("container %q must give the volume %q a mountPath, and no subPath that leaves it", spec.Name, mount.Name)
			}
		}
	}
	return nil
}

// prepare empties the volumes at the start of a pass through the containers.
func (p *Pod) prepare() error {
	if p.prepared {
		return nil
	}
	// Any user of a container may write to a volume, so the folders above keep the host's other users out.
	err := errors.Join(p.Close(), os.MkdirAll(filepath.Join(p.dir, logsDir), 0o700), os.MkdirAll(p.emptyDir(""), 0o700))
	for _, volume := range p.pod.Spec.Volumes {
		if err == nil && isEmptyDir(volume) {
			err = errors.Join(os.Mkdir(p.emptyDir(volume.Name), 0o700), os.Chmod(p.emptyDir(volume.Name), 0o777))
		}
	}
	if err == nil {
		err = writeFiles(filepath.Join(p.emptyDir(container.InputVolume), container.InputSubPath), files{bundle.InputFile: {p.input, defaultMode}})
	}
	p.prepared = err == nil
	return err
}

func (p *Pod) emptyDir(volume string) string { return filepath.Join(p.dir, workDir, "volumes", volume) }
