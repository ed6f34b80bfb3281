package container

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/pipelines"
)

// LegacyPipeline runs the images of a 2022 Promise's xaasRequestPipeline.
func LegacyPipeline(images []string) *api.Pipeline {
	pipeline := &api.Pipeline{APIVersion: api.GroupVersion.String(), Kind: api.PipelineKind, Metadata: metav1.ObjectMeta{Name: pipelines.LegacyName}}
	for i, image := range images {
		pipeline.Spec.Containers = append(pipeline.Spec.Containers, api.Container{Name: fmt.Sprintf("stage-%d", i), Image: image, VolumeMounts: legacyMounts()})
	}
	return pipeline
}
