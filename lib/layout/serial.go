package layout

import (
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/names"
)

// maxSerial leaves room to count on, and is exact in any reader of JSON.
const maxSerial = math.MaxInt64 >> 11

// Number gives a Work a later serial if its output has changed. Serials follow the clock, so that those of a
// request which was deleted and made again go on from its namesake's. They are even, and a tombstone's is odd.
func Number(work *api.Work, now time.Time) {
	output, _ := json.Marshal(work.Spec.WorkloadGroups) //nolint:errchkjson // It was decoded from JSON.
	hash := names.ID(string(output))
	if last, numbered := serialOf(work); numbered != hash {
		metav1.SetMetaDataAnnotation(&work.ObjectMeta, api.SerialAnnotation, fmt.Sprintf("%d-%s", max(2*now.UnixMilli(), last+2), hash))
	}
}

func serialOf(object metav1.Object) (serial int64, hash string) {
	number, hash, _ := strings.Cut(object.GetAnnotations()[api.SerialAnnotation], "-")
	if serial, err := strconv.ParseInt(number, 10, 64); err == nil && serial <= maxSerial {
		return serial, hash
	}
	return 0, ""
}

// Serial is that of a placement's index, or of its tombstone once it is being deleted. reached is the highest that its
// agent has acted on. It is ahead after a restore, under a slow clock, or when the same output is placed a second time.
func Serial(placement *api.WorkPlacement, reached int64) int64 {
	own, _ := serialOf(placement)
	serial := max(own, min(reached, maxSerial))
	if placement.DeletionTimestamp != nil && serial > 0 {
		return serial | 1
	}
	return serial + serial&1
}

// OfTombstone tells whether a serial is a tombstone's.
func OfTombstone(serial int64) bool { return serial&1 == 1 }
