package request

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/internal/caller"
	"github.com/troth-platform/troth/internal/catalog"
	"github.com/troth-platform/troth/internal/offline"
)

// againstRivals paces the tries of a write that others, such as the platform with the status, get in ahead of.
var againstRivals = wait.Backoff{Steps: 10, Duration: 10 * time.Millisecond, Factor: 1.5, Jitter: 0.5}

// Change is what a submission did.
type Change string

// The changes, in kubectl's words.
const (
	Created    Change = "created"
	Configured Change = "configured"
	Unchanged  Change = "unchanged"
)

// Invalid is the error for a request that does not fit its schema.
type Invalid struct {
	Address  Address
	Problems offline.Problems
}

func (e *Invalid) Error() string {
	lines := []string{fmt.Sprintf("%s was not sent, since it does not fit the schema:", e.Address)}
	for _, problem := range e.Problems {
		lines = append(lines, "  "+strings.TrimPrefix(problem.Field+": "+problem.Message, ": "))
	}
	return strings.Join(append(lines, "See its fields with: "+e.Address.InNamespace("troth", "catalog", e.Address.Word)), "\n")
}

// Draft gives a request with edits made and checked. stored is nil for a new one, and otherwise keeps what they do not name.
func Draft(ctx context.Context, offer *catalog.Offer, address Address, stored *unstructured.Unstructured, edits []Edit) (*unstructured.Unstructured, error) {
	draft, root := address.Blank(), offer.Describe().Root()
	if stored != nil {
		draft = stored.DeepCopy()
	} else if spec := root.Child("spec"); spec != nil && spec.Default == nil && spec.Type == catalog.Object {
		// The defaults and the required fields of a spec count only if there is one.
		draft.Object["spec"] = map[string]any{}
	}
	if offer.API == nil {
		root.Open = true
	}
	for _, edit := range edits {
		if err := edit.Apply(draft.Object, root); err != nil {
			return nil, err
		}
	}
	if offer.API != nil {
		if _, problems := offer.API.Update(ctx, offline.FromObject(draft), stored); len(problems.Errors()) > 0 {
			return nil, &Invalid{address, problems.Errors()}
		}
	}
	return draft, nil
}

// Submit creates a request, or changes the one that exists. With dryRun the API server checks it, and stores nothing.
func Submit(ctx context.Context, c *caller.Client, offer *catalog.Offer, address Address, edits []Edit, dryRun bool) (*Subject, Change, error) {
	return Revise(ctx, c, offer, address, dryRun, func(stored *unstructured.Unstructured) (*unstructured.Unstructured, error) {
		return Draft(ctx, offer, address, stored, edits)
	})
}

// Drafter gives what a request is to be. stored is nil if there is none, and must not be changed.
type Drafter func(stored *unstructured.Unstructured) (*unstructured.Unstructured, error)

// Revise is Submit for any draft. It asks for a new one whenever the request changes under it.
func Revise(ctx context.Context, c *caller.Client, offer *catalog.Offer, address Address, dryRun bool, drafter Drafter) (subject *Subject, change Change, err error) {
	writer := client.WithFieldValidation(client.WithFieldOwner(c, string(fieldManager)), metav1.FieldValidationStrict)
	if dryRun {
		writer = client.NewDryRunClient(writer)
	}
	raced := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	err = retry.OnError(againstRivals, raced, func() error {
		var stored *unstructured.Unstructured
		switch existing, err := read(ctx, c, address); {
		case apimeta.IsNoMatchError(err):
			return fmt.Errorf("the kind %s is not served yet; see why with troth explain promise/%s", offer.Kind, offer.Name)
		case errors.Is(err, ErrNotFound):
		case err != nil:
			return err
		case existing.Deleting():
			return fmt.Errorf("%s is being deleted; see what that waits for with %s", address, address.Hint("explain"))
		default:
			stored = existing.Object
		}
		draft, err := drafter(stored)
		if err != nil {
			return err
		}
		// An edit that removes the mark accepts the loss.
		if err := refuseLoss(address, draft); err != nil {
			return err
		}
		if change, err = write(ctx, writer, stored, draft); err != nil {
			return fmt.Errorf("the platform refused %s: %w", address, err)
		}
		if subject = SubjectOf(address, draft); subject.blamesPromise() {
			subject.askPromise(ctx, c)
		}
		return nil
	})
	if err == nil {
		// OnError takes an interruption for the end of its tries.
		err = ctx.Err()
	}
	return subject, change, err
}

func write(ctx context.Context, writer client.Writer, stored, draft *unstructured.Unstructured) (Change, error) {
	if stored == nil {
		return Created, writer.Create(ctx, draft)
	}
	// The lock is for lists, which a merge patch replaces whole.
	if !equality.Semantic.DeepEqual(stored, draft) {
		if err := writer.Patch(ctx, draft, client.MergeFromWithOptions(stored, client.MergeFromWithOptimisticLock{})); err != nil {
			return "", err
		}
	}
	// A value that was removed may have come back as its default.
	if equality.Semantic.DeepEqual(Manifest(stored), Manifest(draft)) {
		return Unchanged, nil
	}
	return Configured, nil
}

// Manifest is a request without what the API server and the platform add to it, to be kept in a file.
func Manifest(object *unstructured.Unstructured) *unstructured.Unstructured {
	manifest := object.DeepCopy()
	delete(manifest.Object, "status")
	delete(manifest.Object, "metadata")
	manifest.SetNamespace(object.GetNamespace())
	manifest.SetName(object.GetName())
	if labels := without(object.GetLabels(), api.PromiseNameLabel); len(labels) > 0 {
		manifest.SetLabels(labels)
	}
	if annotations := without(object.GetAnnotations(), api.IdentityAnnotation, "troth.dev/trace", corev1.LastAppliedConfigAnnotation); len(annotations) > 0 {
		manifest.SetAnnotations(annotations)
	}
	return manifest
}

func without(all map[string]string, keys ...string) map[string]string {
	for _, key := range keys {
		delete(all, key)
	}
	return all
}
