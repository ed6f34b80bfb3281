package warm

import (
	"context"
	"slices"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/names"
	"github.com/troth-platform/troth/pipelines"
)

// Source is a Secret or a ConfigMap that a pipeline's pod reads.
type Source struct{ Kind, Name string }

// contents hashes what a pod takes in once, as it starts. A Job would see a rotated Secret at once, so a change replaces the pods.
func (e *Executor) contents(ctx context.Context, run *pipelines.Run, found finding) (string, error) {
	var parts []string
	for _, c := range run.Pipeline.Spec.Containers {
		parts = append(parts, found.commands[c.Image].ID)
	}
	for _, source := range sourcesOf(&run.Pipeline.Spec) {
		version, err := e.Cluster.Version(ctx, run.Namespace, source)
		if err != nil {
			return "", err
		}
		parts = append(parts, version)
	}
	return names.ID(parts...), nil
}

func sourcesOf(spec *api.PipelineSpec) (sources []Source) {
	add := func(kind, name string) {
		if source := (Source{kind, name}); !slices.Contains(sources, source) {
			sources = append(sources, source)
		}
	}
	const secret, configMap = "Secret", "ConfigMap"
	for _, c := range spec.Containers {
		for _, from := range c.EnvFrom {
			if from.SecretRef != nil {
				add(secret, from.SecretRef.Name)
			} else if from.ConfigMapRef != nil {
				add(configMap, from.ConfigMapRef.Name)
			}
		}
		for _, variable := range c.Env {
			if from := variable.ValueFrom; from != nil && from.SecretKeyRef != nil {
				add(secret, from.SecretKeyRef.Name)
			} else if from != nil && from.ConfigMapKeyRef != nil {
				add(configMap, from.ConfigMapKeyRef.Name)
			}
		}
	}
	for _, volume := range spec.Volumes {
		switch {
		case volume.Secret != nil:
			add(secret, volume.Secret.SecretName)
		case volume.ConfigMap != nil:
			add(configMap, volume.ConfigMap.Name)
		case volume.Projected != nil:
			for _, from := range volume.Projected.Sources {
				if from.Secret != nil {
					add(secret, from.Secret.Name)
				} else if from.ConfigMap != nil {
					add(configMap, from.ConfigMap.Name)
				}
			}
		}
	}
	return sources
}
