package warm

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/pipelines"
	"github.com/troth-platform/troth/pipelines/container"
	"github.com/troth-platform/troth/pipelines/runner/wire"
)

// obstacle says what a pipeline needs that only a pod of its own can give it, if anything.
func obstacle(run *pipelines.Run) string {
	spec := &run.Pipeline.Spec
	for _, volume := range spec.Volumes {
		if why := volumeObstacle(volume); why != "" {
			return fmt.Sprintf("volume %q %s", volume.Name, why)
		}
	}
	for _, c := range spec.Containers {
		if why := cmp.Or(containerObstacle(run, c), mountObstacle(spec, c)); why != "" {
			return fmt.Sprintf("container %q %s", c.Name, why)
		}
	}
	for _, source := range lateSources(spec, true) {
		if mayWrite(spec, source) {
			return fmt.Sprintf("its rbac.permissions let one container write the %s %q, from which a later one takes variables, "+
				"and a warm pod reads those before the first has run; if none writes it, narrow the permission with resourceNames", source.Kind, source.Name)
		}
	}
	return ""
}

// mayWrite reports whether the pipeline asks for the right to change a source. One that it may only create is the same ever after.
func mayWrite(spec *api.PipelineSpec, source Source) bool {
	has := func(listed []string, wanted ...string) bool {
		return slices.ContainsFunc(listed, func(one string) bool { return one == "*" || slices.Contains(wanted, one) })
	}
	return slices.ContainsFunc(spec.RBAC.Permissions, func(rule api.Permission) bool {
		return has(rule.APIGroups, "") && has(rule.Resources, strings.ToLower(source.Kind)+"s") && has(rule.Verbs, "update", "patch", "delete") &&
			(len(rule.ResourceNames) == 0 || slices.Contains(rule.ResourceNames, source.Name))
	})
}

func volumeObstacle(volume corev1.Volume) string {
	var items []corev1.DownwardAPIVolumeFile
	switch {
	case volume.Name == ownVolume:
		return "has the name of one of Troth's; rename it"
	case volume.Ephemeral != nil, volume.CSI != nil, volume.GitRepo != nil:
		return "is made anew for each pod"
	case volume.DownwardAPI != nil:
		items = volume.DownwardAPI.Items
	case volume.Projected != nil:
		for _, source := range volume.Projected.Sources {
			if source.DownwardAPI != nil {
				items = append(items, source.DownwardAPI.Items...)
			}
		}
	}
	for _, item := range items {
		if why := fieldObstacle(item.FieldRef); why != "" {
			return why
		}
	}
	return ""
}

func containerObstacle(run *pipelines.Run, c api.Container) string {
	if c.Name == installContainer || c.Name == conductorContainer {
		return "has the name of one of Troth's; rename it"
	}
	if len(c.Command) == 0 && cmp.Or(c.ImagePullPolicy, run.Defaults.ImagePullPolicy) == corev1.PullNever {
		return "has no command, and with the imagePullPolicy Never no registry can say what its image runs; give it a command"
	}
	for _, variable := range c.Env {
		if variable.ValueFrom == nil {
			continue
		}
		if variable.ValueFrom.FileKeyRef != nil {
			return fmt.Sprintf("reads the variable %s from a file as it starts", variable.Name)
		}
		if why := fieldObstacle(variable.ValueFrom.FieldRef); why != "" {
			return why
		}
	}
	return ""
}

// fieldObstacle lets through what is the same for a Job's pod and a warm one, or is true of the pod that runs.
func fieldObstacle(field *corev1.ObjectFieldSelector) string {
	if field == nil || field.FieldPath == "metadata.namespace" || !strings.HasPrefix(field.FieldPath, "metadata.") {
		return ""
	}
	return fmt.Sprintf("reads its pod's %s, and a warm pod is not one run's", field.FieldPath)
}

// mountObstacle refuses what emptying a folder would pull from under another container.
func mountObstacle(spec *api.PipelineSpec, c api.Container) string {
	own := mountsOf(c)
	for _, mount := range own {
		switch at := path.Clean(mount.MountPath); {
		case mount.SubPathExpr != "":
			return "has a subPathExpr, which is fixed when its pod starts"
		case at == wire.Dir || within(wire.Dir, at):
			return "has a mount in " + wire.Dir + ", which is Troth's"
		case !isScratch(spec, mount.Name):
			continue
		}
		shared := isContract(mount.Name)
		for _, other := range spec.Containers {
			for _, twin := range mountsOf(other) {
				shared = shared || twin.Name == mount.Name && other.Name != c.Name
				if twin.Name == mount.Name && within("/"+twin.SubPath, "/"+mount.SubPath) {
					return fmt.Sprintf("mounts a subPath of volume %q, which cannot be emptied around it", mount.Name)
				}
			}
		}
		if shared && slices.ContainsFunc(own, func(inner corev1.VolumeMount) bool { return within(mount.MountPath, inner.MountPath) }) {
			return fmt.Sprintf("has a mount within %s, which cannot be emptied around it", mount.MountPath)
		}
	}
	return ""
}

func mountsOf(c api.Container) []corev1.VolumeMount {
	return slices.Concat(container.ContractMounts(), c.VolumeMounts)
}

// within reports whether inner is below outer.
func within(outer, inner string) bool {
	outer, inner = path.Clean(outer), path.Clean(inner)
	return inner != outer && strings.HasPrefix(inner, strings.TrimSuffix(outer, "/")+"/")
}

func isContract(volume string) bool {
	return volume == container.InputVolume || volume == container.OutputVolume || volume == container.MetadataVolume
}

// isScratch is true of a volume that a Job's pod finds empty. One with no source is an emptyDir.
func isScratch(spec *api.PipelineSpec, name string) bool {
	return isContract(name) || slices.ContainsFunc(spec.Volumes, func(volume corev1.Volume) bool {
		return volume.Name == name && (volume.EmptyDir != nil || volume.VolumeSource == corev1.VolumeSource{})
	})
}

func needsRegistry(run *pipelines.Run) bool {
	return slices.ContainsFunc(run.Pipeline.Spec.Containers, func(c api.Container) bool { return len(c.Command) == 0 })
}
