package admission

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"gomodules.xyz/jsonpatch/v2"
	"k8s.io/apimachinery/pkg/util/json"
	webhook "sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/layout"
	"github.com/troth-platform/troth/lib/sops"
)

// +kubebuilder:rbac:groups=platform.kratix.io,resources=destinations,verbs=list
// +kubebuilder:rbac:groups=platform.kratix.io,resources=bucketstatestores;gitstatestores,verbs=get

func (j judge) destination(ctx context.Context, w write[api.Destination], v *verdict) error {
	v.refuse(destinationRefusals(w.before, w.after)...)
	if w.before != nil && sameFolder(w.before, w.after) {
		return nil
	}
	var all api.DestinationList
	if err := j.live.List(ctx, &all); err != nil {
		return err
	}
	v.refuse(folderRefusals(w.after, all.Items)...)
	store := w.after.Spec.StateStoreRef
	exists, err := j.storeExists(ctx, store)
	if !exists {
		v.warn(fmt.Sprintf("spec.stateStoreRef: %s %q is not found; the Destination is not ready until it is created", store.Kind, store.Name))
	}
	return err
}

// destinationRefusals are those that depend on no other object.
func destinationRefusals(before, after *api.Destination) (refusals []string) {
	if before == nil || layout.AggregatedFile(before) != layout.AggregatedFile(after) {
		// The CRD judges spec.agent.
		if err := layout.Check(&api.Destination{Spec: api.DestinationSpec{Filepath: after.Spec.Filepath}}); err != nil {
			refusals = append(refusals, err.Error())
		}
	}
	return append(refusals, recipientRefusals(before, after)...)
}

// recipientRefusals judges the recipients that are new.
func recipientRefusals(before, after *api.Destination) (refusals []string) {
	if after.Spec.Encryption == nil {
		return nil
	}
	for i, recipient := range after.Spec.Encryption.Recipients {
		known := before != nil && before.Spec.Encryption != nil && slices.Contains(before.Spec.Encryption.Recipients, recipient)
		if err := sops.CheckRecipient(recipient); err != nil && !known {
			refusals = append(refusals, fmt.Sprintf("spec.encryption.recipients[%d]: %v", i, err))
		}
	}
	return refusals
}

func (j judge) storeExists(ctx context.Context, ref api.StateStoreReference) (bool, error) {
	if ref.Kind == api.GitStateStoreKind {
		store, err := find[api.GitStateStore](ctx, j.live, ref.Name)
		return store != nil, err
	}
	store, err := find[api.BucketStateStore](ctx, j.live, ref.Name)
	return store != nil, err
}

func sameFolder(a, b *api.Destination) bool {
	return a.Spec.StateStoreRef == b.Spec.StateStoreRef && layout.Root("", a.Spec.Path) == layout.Root("", b.Spec.Path)
}

func folderRefusals(wanted *api.Destination, all []api.Destination) []string {
	at := slices.IndexFunc(all, func(other api.Destination) bool { return other.Name != wanted.Name && sameFolder(&other, wanted) })
	if at < 0 {
		return nil
	}
	return []string{fmt.Sprintf("spec.path: %q on %s is the path of Destination %s; choose another path or store", wanted.Spec.Path, wanted.Spec.StateStoreRef, all[at].Name)}
}

// defaultDestination names the file of the aggregatedYAML layout. A CRD's default cannot depend on another field.
func defaultDestination(_ context.Context, request webhook.Request) webhook.Response {
	var destination api.Destination
	if err := json.Unmarshal(request.Object.Raw, &destination); err != nil {
		return webhook.Errored(http.StatusBadRequest, err)
	}
	if layout.Mode(&destination) != api.FilepathModeAggregated || destination.Spec.Filepath.Filename != "" {
		return webhook.Allowed("")
	}
	return webhook.Patched("", jsonpatch.NewOperation("add", "/spec/filepath/filename", api.DefaultAggregatedFilename))
}
