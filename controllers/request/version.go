package request

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/internal/loop"
	"github.com/troth-platform/troth/controllers/rollout"
	"github.com/troth-platform/troth/controllers/workflow"
)

// The top-level keys of a request's status that say what last succeeded.
const (
	versionField        = "promiseVersion"
	bindingVersionField = "resourceBindingVersion"
)

// bind sets the terms of a request's configure workflow, and gives its binding if it has exactly one.
// The verdict is zero unless the request has no version to run at.
func (r *reconciler) bind(ctx context.Context, s *workflow.Subject, promise *api.Promise) (*api.ResourceBinding, loop.Verdict, error) {
	bindings, err := r.cachedBindings(ctx, s.Owner)
	if err != nil {
		return nil, loop.Verdict{}, err
	}
	var binding *api.ResourceBinding
	switch len(bindings) {
	case 0:
		binding, err = r.createBinding(ctx, s, promise)
	case 1:
		binding = &bindings[0]
	default:
		// The request stays at the version that it had.
		_, err = r.useVersion(ctx, s, promise, &api.ResourceBinding{Spec: api.ResourceBindingSpec{Version: s.Status.Troth.Workflow.Binding}}, ran(s.Object))
		return nil, loop.False(api.VersionUnavailableReason, fmt.Sprintf("Several ResourceBindings name this request: %s; delete all but one",
			listOf(bindings, func(one api.ResourceBinding) string { return one.Name }))), err
	}
	if err == nil {
		err = r.syncBinding(ctx, s, binding)
	}
	if err != nil {
		return nil, loop.Verdict{}, fmt.Errorf("keeping its ResourceBinding: %w", err)
	}
	missing, err := r.useVersion(ctx, s, promise, binding, ran(s.Object))
	return binding, missing, err
}

// ran is the version that a request last started at, which may be nil. One that Kratix left says only which last succeeded.
func ran(request *unstructured.Unstructured) string {
	if request == nil {
		return ""
	}
	started, _, _ := unstructured.NestedString(request.Object, "status", "troth", "workflow", "version")
	succeeded, _, _ := unstructured.NestedString(request.Object, "status", versionField)
	return cmp.Or(started, succeeded)
}

// latestFor is the version that "latest" comes to for a binding. last is the one that its request last started at, if any.
func latestFor(promise *api.Promise, revisions []api.PromiseRevision, binding *api.ResourceBinding, last string) string {
	return rollout.Version(promise, binding, last, func(version string) bool { return workflow.RevisionAt(revisions, version) != nil })
}

// useVersion gives a verdict if the version that a binding comes to has no revision. last is the one that its request last started at.
func (r *reconciler) useVersion(ctx context.Context, s *workflow.Subject, promise *api.Promise, binding *api.ResourceBinding, last string) (loop.Verdict, error) {
	revisions, err := r.Revisions(ctx, promise.Name)
	if err != nil {
		return loop.Verdict{}, err
	}
	bound := binding.Spec.Version
	version := bound
	if bound == api.VersionLatest || bound == "" {
		version = latestFor(promise, revisions, binding, last)
	}
	var found bool
	s.Terms, found = r.TermsAt(promise, revisions, version)
	s.Binding = bound
	switch {
	case !found:
		return loop.False(api.VersionUnavailableReason, fmt.Sprintf("Its ResourceBinding names version %q, which Promise %s does not have; set spec.version to one of: %s", version, promise.Name,
			listOf(append(slices.Clone(revisions), api.PromiseRevision{Spec: api.PromiseRevisionSpec{Version: api.VersionLatest}}), func(one api.PromiseRevision) string { return one.Spec.Version }))), nil
	case version != promise.CurrentVersion() && s.Definition.Invalid != nil:
		return loop.False(api.VersionUnavailableReason, fmt.Sprintf("Version %q of Promise %s cannot be read: %v; bind the request to another", version, promise.Name, s.Definition.Invalid)), nil //nolint:nilerr // No retry mends a revision.
	}
	return loop.Verdict{}, nil
}

// useAppliedVersion sets the terms of a request's delete workflow: those of the version that made what it has to undo.
func (r *reconciler) useAppliedVersion(ctx context.Context, s *workflow.Subject, promise *api.Promise, bindings []api.ResourceBinding) error {
	revisions, err := r.Revisions(ctx, promise.Name)
	if err != nil {
		return err
	}
	versions := []string{s.Field(versionField)}
	for i := range bindings {
		versions = append(versions, bindings[i].Status.LastAppliedVersion)
	}
	for _, version := range append(versions, promise.CurrentVersion()) {
		if terms, found := r.TermsAt(promise, revisions, version); found {
			s.Terms = terms
			// The latest pipelines must do if the API has dropped the version that these read.
			if verdict, err := r.present(ctx, s); err != nil || verdict.Reason != api.VersionUnavailableReason {
				return err
			}
		}
	}
	return nil
}

// noteVersion records the version at which a workflow has succeeded.
func noteVersion(s *workflow.Subject) {
	s.SetField(versionField, s.Version)
	if s.IsDryRun() {
		return
	}
	if earlier := s.Field(bindingVersionField); earlier != "" && earlier != s.Binding {
		s.Announce(loop.True("ResourceBindingVersionUpdated", fmt.Sprintf("The binding has moved from version %s to %s", earlier, s.Binding)))
	}
	s.SetField(bindingVersionField, s.Binding)
}

func listOf[T any](items []T, name func(T) string) string {
	var all []string
	for _, item := range items {
		all = append(all, name(item))
	}
	slices.Sort(all)
	return strings.Join(all, ", ")
}
