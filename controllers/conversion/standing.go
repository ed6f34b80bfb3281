package conversion

import (
	"fmt"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/troth-platform/troth/controllers/conversion/rules"
	"github.com/troth-platform/troth/controllers/internal/loop"
)

// Annotations of a CRD, through which the migration and the Promise's controller tell each other how things stand.
const (
	// droppedAnnotation is there while requests may name, among their managed fields, a version that has gone.
	droppedAnnotation = "troth.dev/version-dropped"
	// obstacleAnnotation says what holds the migration up.
	obstacleAnnotation = "troth.dev/migration-blocked"
)

// PrepareChange sets the annotations of a CRD whose spec is about to become wanted's.
func PrepareChange(live, wanted *crd) {
	if slices.ContainsFunc(live.Spec.Versions, func(old apiextensionsv1.CustomResourceDefinitionVersion) bool {
		return versionOf(wanted, old.Name) == nil
	}) {
		metav1.SetMetaDataAnnotation(&live.ObjectMeta, droppedAnnotation, "true")
	}
	delete(live.Annotations, obstacleAnnotation)
	delete(live.Annotations, rules.Annotation)
}

// CheckChange refuses to replace a CRD by one that could not read all that is stored.
func CheckChange(live, wanted *crd) error {
	for _, stored := range live.Status.StoredVersions {
		if versionOf(wanted, stored) == nil {
			return fmt.Errorf("spec.api.spec.versions must keep %s while requests may be stored at it; make another the storage version, wait for the Promise's condition StorageMigrated, and then drop it", stored)
		}
	}
	elsewhere := slices.DeleteFunc(slices.Clone(live.Status.StoredVersions), func(stored string) bool { return stored == storageVersion(wanted) })
	if len(elsewhere) > 0 && rules.Attached(live) && !Converts(wanted) {
		return fmt.Errorf("spec.conversions is needed while requests may be stored at %s; wait for the Promise's condition StorageMigrated, and then remove it", elsewhere[0])
	}
	return nil
}

// Converts reports whether more than apiVersion changes between a CRD's versions, by rules or by its author's webhook.
func Converts(of *crd) bool { return rules.Attached(of) || callsWebhook(of) }

func callsWebhook(of *crd) bool {
	return of.Spec.Conversion != nil && of.Spec.Conversion.Strategy == apiextensionsv1.WebhookConverter
}

// outdated are the versions, beside the storage version, at which requests may be stored.
func outdated(of *crd) []string {
	return slices.DeleteFunc(slices.Clone(of.Status.StoredVersions), func(stored string) bool { return stored == storageVersion(of) })
}

func dropped(of *crd) bool { return of.Annotations[droppedAnnotation] != "" }

// Standing says how far the migration of a CRD's requests has come. It is zero for one that has a single version, and nothing to do.
func Standing(of *crd) loop.Verdict {
	switch old := outdated(of); {
	case of.Annotations[obstacleAnnotation] != "":
		return loop.False("MigrationBlocked", of.Annotations[obstacleAnnotation])
	case len(old) > 0:
		return loop.Unknown("Migrating", fmt.Sprintf("Moving the stored requests from %s to %s", strings.Join(old, ", "), storageVersion(of)))
	case dropped(of):
		return loop.Unknown("Migrating", "Clearing a dropped version from the requests' managed fields")
	case len(of.Spec.Versions) > 1:
		return loop.True("Migrated", "Every request is stored at "+storageVersion(of))
	}
	return loop.Verdict{}
}
