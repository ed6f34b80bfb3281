package importer

import (
	"encoding/json"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/troth-platform/troth/internal/importer/draft"
)

// warnOfNesting names the resources whose kind another of the definitions serves. That one moves to the platform, and they do not.
func warnOfNesting(d *draft.Draft, all []*draft.Draft) {
	if d.Composition == nil {
		return
	}
	for i, r := range d.Composition.Resources {
		var made metav1.TypeMeta
		if r.Template == nil || json.Unmarshal(r.Template.Raw, &made) != nil || made.Kind == "" {
			continue
		}
		for _, other := range all {
			if other.Replaces == made.GroupVersionKind().GroupKind() {
				d.Warn(fmt.Sprintf("%s.resources[%d]", draft.ComposeField, i), fmt.Sprintf("makes a %s on the worker, and the Promise %s serves only the platform; "+
					"keep its definition on the workers, or move its resources into this Promise", made.Kind, other.Name))
			}
		}
	}
}
