package agent

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/manifest"
)

// keeps reports whether an object that has left the placement is to stay on the worker.
func (p *pass) keeps(r ref, live *unstructured.Unstructured) bool {
	return manifest.Keep(p.index.Keep).Covers(r.GroupKind) || live.GetAnnotations()[api.KeptAnnotation] == "true"
}

// leave gives an object up without deleting it. One that a later placement lists is taken over again.
func (p *pass) leave(ctx context.Context, r ref, live *unstructured.Unstructured) finding {
	// Without the label no watch and no answer counts it as a placement's.
	if err := p.worker.patchMetadata(ctx, live, fmt.Sprintf(`{"labels":{%q:null}}`, placementLabel)); err != nil {
		return explain(r.String()+": cannot be given up", err, live)
	}
	log.FromContext(ctx).Info("Kept", "id", p.id, "object", r.String())
	return p.letGo(r)
}

// spareHolders marks the Namespace and the CRD that a kept object needs, whichever placement is the last to list them.
// The Namespace is marked for any object, since what is kept may be a volume that a controller has made for it.
func (p *pass) spareHolders(ctx context.Context, r ref, kept bool) error {
	var holders []ref
	if r.holdsOthers() {
		holders = append(holders, r)
	}
	if r.namespace != "" {
		holders = append(holders, ref{GroupKind: namespaceKind, name: r.namespace})
	}
	if mapping, err := p.worker.mapping(r.GroupKind); kept && err == nil && !scheme.Scheme.IsGroupRegistered(r.Group) {
		holders = append(holders, ref{GroupKind: crdKind, name: mapping.Resource.GroupResource().String()})
	}
	for _, holder := range holders {
		if holder.permanent() || !p.watches.scope.covers(holder) {
			continue
		}
		live, err := p.worker.get(ctx, holder, "v1")
		if err == nil && live != nil && appliedByAgent(live) && live.GetAnnotations()[api.KeptAnnotation] != "true" {
			err = p.worker.patchMetadata(ctx, live, fmt.Sprintf(`{"annotations":{%q:"true"}}`, api.KeptAnnotation))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// patchMetadata is no apply, so a later apply leaves what it sets.
func (w *worker) patchMetadata(ctx context.Context, live *unstructured.Unstructured, metadata string) error {
	c, err := w.client()
	if err != nil {
		return err
	}
	return c.Patch(ctx, live, client.RawPatch(types.MergePatchType, []byte(`{"metadata":`+metadata+`}`)), client.FieldOwner(fieldManager))
}
