package admission

import (
	"fmt"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/runtime"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/internal/definition"
)

// parts are what can be wrong with a spec on its own. Each copies its fields from one spec to another.
// A field of the 2022 format goes with the one that it stands for, as the two may clash.
var parts = []func(to, from *api.PromiseSpec){
	copyAPI,
	func(to, from *api.PromiseSpec) {
		to.Dependencies, to.WorkerClusterResources = from.Dependencies, from.WorkerClusterResources
	},
	func(to, from *api.PromiseSpec) {
		to.DestinationSelectors, to.ClusterSelector = from.DestinationSelectors, from.ClusterSelector
	},
	func(to, from *api.PromiseSpec) {
		to.Workflows.Config.ReconciliationInterval = from.Workflows.Config.ReconciliationInterval
	},
	func(to, from *api.PromiseSpec) { to.Policies = from.Policies },
	func(to, from *api.PromiseSpec) { to.Workflows.Promise.Configure = from.Workflows.Promise.Configure },
	func(to, from *api.PromiseSpec) { to.Workflows.Promise.Delete = from.Workflows.Promise.Delete },
	func(to, from *api.PromiseSpec) {
		to.Workflows.Resource.Configure, to.XaasRequestPipeline = from.Workflows.Resource.Configure, from.XaasRequestPipeline
	},
	func(to, from *api.PromiseSpec) { to.Workflows.Resource.Delete = from.Workflows.Resource.Delete },
}

func copyAPI(to, from *api.PromiseSpec) {
	to.API, to.XaasCRD, to.Conversions = from.API, from.XaasCRD, from.Conversions
}

// only gives a Promise that has just one part of another's spec.
func only(part func(to, from *api.PromiseSpec), promise *api.Promise) *api.Promise {
	alone := &api.Promise{}
	alone.Name = promise.Name
	part(&alone.Spec, &promise.Spec)
	return alone
}

// newFault says what the Promise's controller would find wrong with after, leaving out what it has kept from before.
func newFault(before, after *api.Promise) error {
	fault := definition.Read(after).Invalid
	if fault == nil || definition.Read(before).Invalid == nil {
		return fault
	}
	// A reading stops at the first fault, so the stored ones are taken out of its way.
	excused := after.DeepCopy()
	for _, part := range parts {
		if alone := only(part, after); equality.Semantic.DeepEqual(alone.Spec, only(part, before).Spec) && definition.Read(alone).Invalid != nil {
			part(&excused.Spec, &api.PromiseSpec{})
		}
	}
	for _, list := range pipelineLists {
		written := *list.in(&excused.Spec)
		for i := range written {
			if list.holds(&before.Spec, written[i]) && parse(written[i]) == nil {
				written[i] = placeholder(i)
			}
		}
	}
	return definition.Read(excused).Invalid
}

// placeholder is a valid pipeline, which keeps those after it at their index.
func placeholder(index int) runtime.RawExtension {
	return runtime.RawExtension{Raw: fmt.Appendf(nil, `{"apiVersion": %q, "kind": %q, "metadata": {"name": "troth-stored-%d"}, "spec": {"containers": [{"name": "stored", "image": "stored"}]}}`,
		api.GroupVersion.String(), api.PipelineKind, index)}
}
