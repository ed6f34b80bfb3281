package importer

import (
	"slices"
	"strings"

	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"

	"github.com/troth-platform/troth/internal/importer/source"
)

// leaveOut says what to do with a document that is no part of a definition.
func leaveOut(d *source.Document, apis []*servedAPI) {
	at := slices.IndexFunc(apis, func(served *servedAPI) bool { return served.GroupVersionKind == d.GroupVersionKind() })
	if at < 0 {
		d.Place.Warn("is left out; apply it to the platform if a hook needs it, or add it to spec.dependencies if workers do")
		return
	}
	d.Place.Warn("is a request, and is left out; apply it once the Promise %s is installed", apis[at].promise)
	if apis[at].schema == nil {
		return
	}
	unknown := pruning.PruneWithOptions(d.DeepCopy().Object, apis[at].schema, true, structural.UnknownFieldPathOptions{TrackUnknownFieldPaths: true})
	if len(unknown) > 0 {
		d.Place.Warn("has fields that the Promise's API lacks; remove %s", strings.Join(unknown, ", "))
	}
}
