package kube

import (
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/names"
)

// RestorePatience is how long a restored object waits for those that were backed up with it.
// It has an end, since an object that was exported and applied again looks the same.
const RestorePatience = 15 * time.Minute

// place tells an object from a copy of it that has another kind or name.
func place(kind string, object metav1.Object) string {
	return names.Hash5(kind+"/"+object.GetNamespace()+"/"+object.GetName()) + "/"
}

// Identify notes an object's UID in an annotation, which a restore keeps while it changes the UID.
func Identify(kind string, object metav1.Object) {
	annotations := object.GetAnnotations()
	if annotations == nil {
		annotations = map[string]string{}
	}
	annotations[api.IdentityAnnotation] = place(kind, object) + string(object.GetUID())
	object.SetAnnotations(annotations)
}

// Restored reports whether an object had another UID when it was last identified.
func Restored(kind string, object metav1.Object) bool {
	uid, same := strings.CutPrefix(object.GetAnnotations()[api.IdentityAnnotation], place(kind, object))
	return same && uid != string(object.GetUID())
}

// RestoreWait is how much longer an object may wait for the rest of its backup. It is 0 for one that was not restored.
func RestoreWait(kind string, object metav1.Object, now time.Time) time.Duration {
	if !Restored(kind, object) {
		return 0
	}
	return max(object.GetCreationTimestamp().Add(RestorePatience).Sub(now), 0)
}
