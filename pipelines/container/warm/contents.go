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

const secret, configMap = "Secret", "ConfigMap"

// contents has hashes of what a pod takes in once, as it starts. A Job would see a rotated Secret at once, so a change replaces the pods.
type contents struct{ images, sources string }

func imagesOf(run *pipelines.Run, found finding) string {
	var parts []string
	for _, c := range run.Pipeline.Spec.Containers {
		parts = append(parts, found.commands[c.Image].ID)
	}
	return names.ID(parts...)
}

// versions are those of a pipeline's sources.
type versions map[Source]string

func (e *Executor) versions(ctx context.Context, run *pipelines.Run) (_ versions, err error) {
	found := versions{}
	for _, source := range sourcesOf(&run.Pipeline.Spec) {
		if found[source], err = e.Cluster.Version(ctx, run.Namespace, source); err != nil {
			return nil, err
		}
	}
	return found, nil
}

func (v versions) id() string {
	var parts []string
	for source, version := range v {
		parts = append(parts, source.Kind+"/"+source.Name+"/"+version)
	}
	slices.Sort(parts)
	return names.ID(parts...)
}

// variableSources are those that a container's variables come from.
func variableSources(c api.Container, alsoOptional bool) (sources []Source) {
	add := func(kind, name string, optional *bool) {
		if alsoOptional || optional == nil || !*optional {
			sources = append(sources, Source{kind, name})
		}
	}
	for _, from := range c.EnvFrom {
		if from.SecretRef != nil {
			add(secret, from.SecretRef.Name, from.SecretRef.Optional)
		} else if from.ConfigMapRef != nil {
			add(configMap, from.ConfigMapRef.Name, from.ConfigMapRef.Optional)
		}
	}
	for _, variable := range c.Env {
		if from := variable.ValueFrom; from != nil && from.SecretKeyRef != nil {
			add(secret, from.SecretKeyRef.Name, from.SecretKeyRef.Optional)
		} else if from != nil && from.ConfigMapKeyRef != nil {
			add(configMap, from.ConfigMapKeyRef.Name, from.ConfigMapKeyRef.Optional)
		}
	}
	return sources
}

// lateSources are those that a Job's pod reads only after its first container has run.
func lateSources(spec *api.PipelineSpec, alsoOptional bool) (sources []Source) {
	for i, c := range spec.Containers {
		if i > 0 {
			sources = append(sources, variableSources(c, alsoOptional)...)
		}
	}
	return sources
}

func sourcesOf(spec *api.PipelineSpec) (sources []Source) {
	add := func(kind, name string) {
		if source := (Source{kind, name}); !slices.Contains(sources, source) {
			sources = append(sources, source)
		}
	}
	for _, c := range spec.Containers {
		for _, source := range variableSources(c, true) {
			add(source.Kind, source.Name)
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
