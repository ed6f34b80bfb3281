package admission

import (
	"context"
	"fmt"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/release"
)

// release is asked only about creations: a source that is down must not block an edit.
func (j judge) release(ctx context.Context, w write[api.PromiseRelease], v *verdict) error {
	source := w.after.Spec.SourceRef
	if source.SecretRef != nil {
		// Whoever reaches this port can make up a review, so only a stored release may say where a credential goes.
		if err := release.CheckSource(ctx, j.live, source); err != nil {
			v.refuse(err.Error())
		}
		return nil
	}
	if promise, err := release.Fetch(ctx, j.live, source); err != nil {
		v.refuse(err.Error())
	} else {
		v.warn(versionWarnings(w.after.Spec.Version, promise)...)
	}
	return nil
}

func versionWarnings(wanted string, fetched *api.Promise) []string {
	switch version := fetched.Labels[api.PromiseVersionLabel]; {
	case version == "":
		return []string{fmt.Sprintf("the Promise at spec.sourceRef.url has no label %s, so it will not be installed", api.PromiseVersionLabel)}
	case wanted != "" && wanted != version:
		return []string{fmt.Sprintf("the Promise at spec.sourceRef.url has version %q and spec.version is %q, so it will not be installed", version, wanted)}
	}
	return nil
}
