package request

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/internal/index"
	"github.com/troth-platform/troth/controllers/internal/loop"
	"github.com/troth-platform/troth/controllers/workflow"
	"github.com/troth-platform/troth/lib/names"
	"github.com/troth-platform/troth/lib/settings"
	"github.com/troth-platform/troth/pipelines"
)

// +kubebuilder:rbac:groups=platform.kratix.io,resources=resourcebindings,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=platform.kratix.io,resources=resourcebindings/status,verbs=patch

func identity(request pipelines.Owner) map[string]string {
	return map[string]string{api.PromiseNameLabel: request.Promise, api.ResourceNameLabel: request.Name}
}

// bindings asks the API server if the cache has none.
func (r *reconciler) bindings(ctx context.Context, request pipelines.Owner) ([]api.ResourceBinding, error) {
	if cached, err := r.cachedBindings(ctx, request); err != nil || len(cached) > 0 {
		return cached, err
	}
	return r.recentBindings(ctx, request)
}

func (r *reconciler) cachedBindings(ctx context.Context, request pipelines.Owner) ([]api.ResourceBinding, error) {
	var found api.ResourceBindingList
	err := r.List(ctx, &found, index.About(request))
	return found.Items, err
}

func (r *reconciler) recentBindings(ctx context.Context, request pipelines.Owner) ([]api.ResourceBinding, error) {
	var found api.ResourceBindingList
	err := r.ListRecent(ctx, &found, client.InNamespace(request.Namespace), client.MatchingLabels(identity(request)))
	return found.Items, err
}

// yield withdraws a binding that was just made if there is another, which may have been made just before its request. Only now is a list sure to show it.
func (r *reconciler) yield(ctx context.Context, request pipelines.Owner, made *api.ResourceBinding) error {
	all, err := r.recentBindings(ctx, request)
	if slices.ContainsFunc(all, func(other api.ResourceBinding) bool { return other.UID != made.UID }) {
		return cmp.Or(r.Remove(ctx, made), loop.ErrStale)
	}
	loop.Wrote(ctx, r.Client, made)
	return err
}

// createBinding makes a request's first binding, or brings back one that was deleted.
func (r *reconciler) createBinding(ctx context.Context, s *workflow.Subject, promise *api.Promise) (*api.ResourceBinding, error) {
	version := api.VersionLatest
	if r.Settings.BindingStrategy == settings.Pinned {
		revisions, err := r.Revisions(ctx, promise.Name)
		if err != nil {
			return nil, err
		}
		version = latestFor(promise, revisions, &api.ResourceBinding{}, "")
	}
	spec := api.ResourceBindingSpec{
		Version:     cmp.Or(s.Field(bindingVersionField), s.Status.Troth.Workflow.Binding, version),
		PromiseRef:  api.PromiseReference{Name: promise.Name},
		ResourceRef: api.ResourceReference{Namespace: s.Owner.Namespace, Name: s.Owner.Name},
	}
	prefix := s.Owner.Name + "-" + promise.Name
	for attempt, name := 0, names.Hashed(prefix); ; attempt++ {
		binding := &api.ResourceBinding{ObjectMeta: metav1.ObjectMeta{Namespace: s.Owner.Namespace, Name: name}, Spec: spec}
		binding.Labels = bindingLabels(s.Owner, s.Object.GetLabels(), nil)
		s.Annotate(&binding.ObjectMeta, api.DependsOnAnnotation)
		err := r.Create(ctx, binding)
		if err == nil {
			return binding, r.yield(ctx, s.Owner, binding)
		}
		if !apierrors.IsAlreadyExists(err) {
			return binding, err
		}
		taken := &api.ResourceBinding{}
		if err := r.Live.Get(ctx, client.ObjectKeyFromObject(binding), taken); err != nil {
			return nil, err
		}
		// One that has lost its labels is still this request's, and its version holds.
		if taken.Spec.PromiseRef == spec.PromiseRef && taken.Spec.ResourceRef.Name == s.Owner.Name {
			return taken, nil
		}
		name = names.Candidate(prefix, s.Owner.String(), attempt)
	}
}

func (r *reconciler) unbind(ctx context.Context, bindings []api.ResourceBinding) (err error) {
	for i := range bindings {
		err = errors.Join(err, r.Remove(ctx, &bindings[i]))
	}
	return err
}

// bindingLabels are the request's, but for those that ask for a run. Troth's own say who
// applied an object, so each object keeps those that it has.
func bindingLabels(request pipelines.Owner, ofRequest, ofBinding map[string]string) map[string]string {
	labels := map[string]string{}
	for key, value := range ofRequest {
		if !isTroths(key) && !workflow.AsksForRun(key) {
			labels[key] = value
		}
	}
	for key, value := range ofBinding {
		if isTroths(key) || key == api.ManualReconciliationLabel {
			labels[key] = value
		}
	}
	maps.Copy(labels, identity(request))
	return labels
}

func isTroths(label string) bool {
	domain, _, found := strings.Cut(label, "/")
	return found && strings.HasSuffix("."+domain, ".troth.dev")
}

// syncBinding keeps a binding's labels, and hands the manual label on to the request.
func (r *reconciler) syncBinding(ctx context.Context, s *workflow.Subject, binding *api.ResourceBinding) error {
	applied := s.Field(versionField)
	handOn := workflow.Labelled(binding, api.ManualReconciliationLabel) && applied != "" && applied != api.VersionNotSet
	if handOn {
		// The cache may still show a label that was handed on already.
		if err := r.Live.Get(ctx, client.ObjectKeyFromObject(binding), binding); err != nil {
			return err
		}
		handOn = workflow.Labelled(binding, api.ManualReconciliationLabel)
	}
	if handOn {
		if err := s.EditMetadata(ctx, func(object client.Object) { workflow.SetLabel(object, api.ManualReconciliationLabel, "true") }); err != nil {
			return err
		}
	}
	return r.Edit(ctx, binding, func() {
		s.Annotate(&binding.ObjectMeta, api.DependsOnAnnotation)
		if binding.Labels = bindingLabels(s.Owner, s.Object.GetLabels(), binding.Labels); handOn {
			delete(binding.Labels, api.ManualReconciliationLabel)
		}
	})
}

// noteUpgrade brings a binding's status into line with its request's. applied is the version that last succeeded.
func noteUpgrade(binding *api.ResourceBinding, request *api.WorkflowStatus, applied string) {
	status, version := &binding.Status, request.Troth.Workflow.Version
	set := func(verdict loop.Verdict) {
		verdict.Set(&status.Conditions, api.UpgradeSucceededCondition, binding.Generation)
	}
	moving := status.LastAppliedVersion != "" && status.LastAppliedVersion != version
	switch phase := workflow.Phase(request); {
	case version == "":
	case phase == api.PipelineFailed:
		failed := loop.VerdictOf(apimeta.FindStatusCondition(request.Conditions, api.ConfigureWorkflowCompletedCondition))
		status.FailedVersion = version
		set(loop.False("UpgradeFailed", failed.Message))
	case phase == api.PipelineSucceeded && applied == version:
		if status.FailedVersion = ""; moving || len(status.Conditions) > 0 {
			set(loop.True("UpgradeComplete", "Resource is at version "+version))
		}
	case moving || status.FailedVersion != "" && status.FailedVersion != version:
		status.FailedVersion = ""
		set(loop.Unknown("UpgradeInProgress", fmt.Sprintf("Upgrade to version %s is in progress", version)))
	}
	status.LastAppliedVersion = cmp.Or(applied, status.LastAppliedVersion)
}
