// Package kratix brings a Promise in Kratix's format of 2022 up to date.
package kratix

import (
	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/internal/importer/draft"
	"github.com/troth-platform/troth/internal/importer/source"
	"github.com/troth-platform/troth/pipelines/container"
)

// Import translates each Promise. One in today's format stays as it is.
func Import(documents source.Documents) (drafts []*draft.Draft) {
	for _, document := range documents.Of(api.GroupVersion.WithKind(api.PromiseKind).GroupKind()) {
		document.Used = true
		var old source.Object[api.PromiseSpec]
		if !source.Decode(document.Object, &old, document.Place) {
			continue
		}
		d := draft.New(old.Metadata.Name, document.Place, old.Metadata)
		d.Spec, d.Spec.LegacySpec = old.Spec, api.LegacySpec{}
		d.Copied("metadata", document.Place.Child("metadata"))
		d.Copied("spec", document.Place.Child("spec"))
		modernize(d, old.Spec.LegacySpec, document.Place.Child("spec"))
		drafts = append(drafts, d)
	}
	return drafts
}

func modernize(d *draft.Draft, old api.LegacySpec, at source.Place) {
	moves := func(from, to string, set, taken bool) bool {
		if set && taken {
			at.Child(from).Refuse("is the 2022 form of spec.%s; set only one of them", to)
		} else if set {
			d.Copied("spec."+to, at.Child(from))
		}
		return set && !taken
	}
	if moves("xaasCrd", "api", old.XaasCRD != nil, d.Spec.API != nil) {
		d.Spec.API = old.XaasCRD
	}
	if moves("workerClusterResources", "dependencies", len(old.WorkerClusterResources) > 0, len(d.Spec.Dependencies) > 0) {
		d.Spec.Dependencies = old.WorkerClusterResources
	}
	if moves("clusterSelector", "destinationSelectors", len(old.ClusterSelector) > 0, len(d.Spec.DestinationSelectors) > 0) {
		d.Spec.DestinationSelectors = []api.Selector{{MatchLabels: old.ClusterSelector}}
	}
	if moves("xaasRequestPipeline", "workflows.resource.configure", len(old.XaasRequestPipeline) > 0, len(d.Spec.Workflows.Resource.Configure) > 0) {
		pipeline := container.LegacyPipeline(old.XaasRequestPipeline)
		d.SetStep(pipeline.Metadata.Name, pipeline.Spec)
		d.Derived("spec.workflows.resource.configure[0]", at.Child("xaasRequestPipeline"))
	}
}
