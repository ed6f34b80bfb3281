package placement

import (
	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/layout"
)

// serialFor is the serial of a placement's index, and 0 with no agent.
func (w *worker) serialFor(placement *api.WorkPlacement) int64 {
	switch {
	case w == nil:
		return 0
	case w.placement == nil:
		return layout.Serial(placement, 0)
	}
	return layout.Serial(placement, w.placement.Serial)
}
