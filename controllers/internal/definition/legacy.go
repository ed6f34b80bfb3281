package definition

import (
	"cmp"
	"fmt"
	"slices"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/pipelines/container"
)

// modernize moves the fields of the 2022 format to their new places, but for the pipeline.
func modernize(spec *api.PromiseSpec) error {
	clash := func(old, current string, both bool) error {
		if both {
			return fmt.Errorf("spec.%s is the 2022 form of spec.%s; set only one of them", old, current)
		}
		return nil
	}
	if err := cmp.Or(
		clash("xaasCrd", "api", hasAPI(spec.XaasCRD) && hasAPI(spec.API)),
		clash("xaasRequestPipeline", "workflows.resource.configure", len(spec.XaasRequestPipeline) > 0 && len(spec.Workflows.Resource.Configure) > 0),
		clash("clusterSelector", "destinationSelectors", len(spec.ClusterSelector) > 0 && len(spec.DestinationSelectors) > 0),
		clash("workerClusterResources", "dependencies", len(spec.WorkerClusterResources) > 0 && len(spec.Dependencies) > 0),
	); err != nil {
		return err
	}
	if hasAPI(spec.XaasCRD) {
		spec.API = spec.XaasCRD
	}
	if len(spec.ClusterSelector) > 0 {
		spec.DestinationSelectors = []api.Selector{{MatchLabels: spec.ClusterSelector}}
	}
	spec.Dependencies = append(spec.Dependencies, spec.WorkerClusterResources...)
	return nil
}

// legacyPipeline runs the images of xaasRequestPipeline.
func legacyPipeline(images []string) (*api.Pipeline, error) {
	if i := slices.Index(images, ""); i >= 0 {
		return nil, fmt.Errorf("spec.xaasRequestPipeline[%d] must name an image", i)
	}
	return container.LegacyPipeline(images), nil
}
