package doctor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/internal/install"
)

// objects is what the checks need of the platform's objects, which are read once and a page at a time.
type objects struct {
	kinds        []*apiextensionsv1.CustomResourceDefinition
	stores       []store
	destinations []api.Destination
	promises     []subject
	// sealed maps a platform key to the Works that need it.
	sealed map[string][]string
	stuck  []subject
	// running are the namespaces in which pipelines have had pods.
	running sets.Set[string]
}

type store struct {
	api.StateStoreReference
	status api.StateStoreStatus
}

// subject is an object with conditions, and the cause if it is not Ready.
type subject struct {
	kind, name, cause string
	// failed is true if Ready is False, and overdue if it has not been True for longer than the patience.
	failed, overdue bool
	finalizers      []string
}

func (s subject) String() string { return s.kind + " " + s.name }

func (e *exam) readObjects(ctx context.Context) (err error) {
	e.objects.sealed, e.objects.running = map[string][]string{}, sets.New[string]()
	for _, kind := range e.objects.kinds {
		// Chunks are large, and have neither a status nor finalizers.
		if kind.Spec.Names.Kind != "Chunk" {
			err = errors.Join(err, install.EachOf(ctx, e, kind, func(object client.Object) error { return e.note(object.(*unstructured.Unstructured)) }))
		}
	}
	return err
}

func (e *exam) note(object *unstructured.Unstructured) error {
	seen, all := e.subjectOf(object), &e.objects
	decode := func(into any) error {
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, into); err != nil {
			return fmt.Errorf("reading %s: %w", seen, err)
		}
		return nil
	}
	switch object.GetKind() {
	case api.GitStateStoreKind, api.BucketStateStoreKind:
		var typed struct {
			Status api.StateStoreStatus `json:"status"`
		}
		if err := decode(&typed); err != nil {
			return err
		}
		all.stores = append(all.stores, store{api.StateStoreReference{Kind: object.GetKind(), Name: object.GetName()}, typed.Status})
	case "Destination":
		all.destinations = append(all.destinations, api.Destination{})
		return decode(&all.destinations[len(all.destinations)-1])
	case api.PromiseKind, "PromiseRelease":
		if object.GetDeletionTimestamp() == nil {
			all.promises = append(all.promises, seen)
		}
	case api.WorkKind:
		var work api.Work
		if err := decode(&work); err != nil {
			return err
		}
		if at := slices.IndexFunc(work.Spec.WorkloadGroups, func(group api.WorkloadGroup) bool { return group.SealedWith != "" }); at >= 0 {
			key := work.Spec.WorkloadGroups[at].SealedWith
			all.sealed[key] = append(all.sealed[key], seen.name)
		}
	}
	return nil
}

// subjectOf sums up an object of any kind. It notes a deletion that is overdue, and where the object's pipelines run.
func (e *exam) subjectOf(object *unstructured.Unstructured) subject {
	seen := subject{kind: object.GetKind(), name: client.ObjectKeyFromObject(object).String(), finalizers: object.GetFinalizers()}
	if object.GetNamespace() == "" {
		seen.name = object.GetName()
	}
	var status api.WorkflowStatus
	fields, _ := object.Object["status"].(map[string]any)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &status); err != nil {
		seen.cause, seen.failed = "Its status cannot be read: "+err.Error(), true
		return seen
	}
	conditions, since := status.Conditions, object.GetCreationTimestamp().Time
	if own := status.Troth.Ready; own != nil && own.Status != "True" {
		conditions = append(conditions[:0:0], *own)
	}
	for _, condition := range conditions {
		if condition.Type == "Ready" {
			seen.failed, since = condition.Status == "False", condition.LastTransitionTime.Time
		}
	}
	seen.cause = unready(conditions)
	seen.overdue = seen.cause != "" && time.Since(since) > e.patience

	if record := status.Troth.Workflow; record.Namespace != "" && len(status.Kratix.Workflows.Pipelines) > len(status.Troth.Steps) {
		e.objects.running.Insert(record.Namespace)
	}
	if deleted := object.GetDeletionTimestamp(); deleted != nil && time.Since(deleted.Time) > e.patience {
		stuck := seen
		if message, _, _ := unstructured.NestedString(fields, "delivery", "message"); message != "" {
			stuck.cause = message
		}
		e.objects.stuck = append(e.objects.stuck, stuck)
	}
	return seen
}

func sortedKeys[V any](all map[string]V) []string { return slices.Sorted(maps.Keys(all)) }
