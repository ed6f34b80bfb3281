package devloop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/internal/imagebuild"
	"github.com/troth-platform/troth/internal/request"
	"github.com/troth-platform/troth/lib/names"
	"github.com/troth-platform/troth/pipelines/container/local/images"
)

const (
	fieldOwner = client.FieldOwner("troth-dev")
	// imagesAnnotation says from which images a Promise's workflows were last asked to run. Other commands rebuild them too.
	imagesAnnotation = "troth.dev/dev-images"
)

// task is a subject to follow.
type task struct {
	*request.Subject
	// superseded, if set, is the count of runs whose outcome no longer says anything about the folder.
	superseded *int64
}

func (t task) outdated(now *request.Subject) bool {
	return t.superseded != nil && now.Status.Troth.Workflow.Runs <= *t.superseded && now.Verdict().Reason != api.PausedReason
}

// apply gives the Promise first, and then its examples.
func (l *Loop) apply(ctx context.Context, source *source, enough func(*request.Subject) bool) ([]task, error) {
	built, err := l.build(ctx, source)
	if err != nil {
		return nil, err
	}
	runs, err := l.runsOf(ctx, source.requests)
	if err != nil {
		return nil, err
	}
	promise, changed, err := l.applyPromise(ctx, source.written, built)
	if err != nil {
		return nil, err
	}
	if promise, err = request.Follow(ctx, l.Platform, promise, func(now *request.Subject) bool {
		l.show(now)
		return serves(now) || enough(now)
	}); err != nil || !serves(promise) {
		return nil, errors.Join(notReady(promise), err)
	}
	tasks := []task{{Subject: promise}}
	for i, written := range source.requests {
		example := task{}
		if example.Subject, err = l.applyRequest(ctx, written); err != nil {
			return nil, err
		}
		if changed && len(source.promise.Spec.Workflows.Resource.Configure) > 0 {
			example.superseded = &runs[i]
		}
		tasks = append(tasks, example)
	}
	return tasks, nil
}

func serves(promise *request.Subject) bool {
	status, _, _ := unstructured.NestedString(promise.Object.Object, "status", "status")
	return status == string(api.PromiseAvailable) && promise.Verdict().Reason != request.PendingReason
}

// build gives a digest of the images' IDs, which is empty if there are none.
func (l *Loop) build(ctx context.Context, source *source) (string, error) {
	if err := imagebuild.Refresh(ctx, l.Images, l.Dir, source.promise.Promise, l.Screen); err != nil || len(source.images) == 0 {
		return "", err
	}
	var ids []string
	for _, target := range source.images {
		image, err := l.Images.Get(ctx, images.Request{Name: target.Image, Policy: corev1.PullNever})
		if err != nil {
			return "", err
		}
		ids = append(ids, image.ID.Hex)
		image.Release()
	}
	return names.ID(ids...), nil
}

// runsOf counts each request's runs so far.
func (l *Loop) runsOf(ctx context.Context, requests []*unstructured.Unstructured) ([]int64, error) {
	runs := make([]int64, len(requests))
	for i, written := range requests {
		address, stored := addressOf(written), written.DeepCopy()
		switch err := l.Platform.Get(ctx, address.ObjectKey, stored); {
		case err == nil:
			runs[i] = request.SubjectOf(address, stored).Status.Troth.Workflow.Runs
		case client.IgnoreNotFound(err) != nil && !apimeta.IsNoMatchError(err):
			return nil, fmt.Errorf("reading %s: %w", address, err)
		}
	}
	return runs, nil
}

// applyPromise reports whether the Promise's requests will run again.
func (l *Loop) applyPromise(ctx context.Context, written *unstructured.Unstructured, built string) (_ *request.Subject, changed bool, _ error) {
	address := request.PromiseAddress(written.GetName())
	var before api.Promise
	if err := l.Platform.Get(ctx, address.ObjectKey, &before); client.IgnoreNotFound(err) != nil {
		return nil, false, fmt.Errorf("reading %s: %w", address, err)
	}
	// Each save changes the same version, which a rollout policy would refuse.
	written = written.DeepCopy()
	unstructured.RemoveNestedField(written.Object, "spec", "rollout")
	promise, err := l.put(ctx, address, written)
	if err != nil {
		return nil, false, err
	}
	changed = promise.Object.GetGeneration() != before.Generation || promise.Object.GetLabels()[api.PromiseVersionLabel] != before.Labels[api.PromiseVersionLabel]
	if built == before.Annotations[imagesAnnotation] {
		return promise, changed, nil
	}
	// The platform cannot tell that an image has changed behind its name.
	note := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{imagesAnnotation: built}}}
	if !changed {
		note.Labels = map[string]string{api.ManualReconciliationLabel: "true", api.ReconcileResourcesLabel: "true"}
	}
	patch, err := client.MergeFrom(&metav1.PartialObjectMetadata{}).Data(note)
	if err == nil {
		err = l.Platform.Patch(ctx, promise.Object, client.RawPatch(types.MergePatchType, patch))
	}
	if err != nil {
		return nil, false, fmt.Errorf("asking %s to run again: %w", address, err)
	}
	return request.SubjectOf(address, promise.Object), true, nil
}

func (l *Loop) applyRequest(ctx context.Context, written *unstructured.Unstructured) (*request.Subject, error) {
	address := addressOf(written)
	if err := l.Platform.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: address.Namespace}}); client.IgnoreAlreadyExists(err) != nil {
		return nil, fmt.Errorf("making the namespace of %s: %w", address, err)
	}
	return l.put(ctx, address, written)
}

func (l *Loop) put(ctx context.Context, address request.Address, written *unstructured.Unstructured) (*request.Subject, error) {
	object := request.Manifest(written)
	object.SetNamespace(address.Namespace)
	if err := l.Platform.Apply(ctx, client.ApplyConfigurationFromUnstructured(object), fieldOwner, client.ForceOwnership); err != nil {
		return nil, fmt.Errorf("applying %s: %w", address, err)
	}
	return request.SubjectOf(address, object), nil
}

func addressOf(written *unstructured.Unstructured) request.Address {
	return request.Address{
		Kind: written.GroupVersionKind(), Word: strings.ToLower(written.GetKind()),
		ObjectKey: client.ObjectKey{Namespace: cmp.Or(written.GetNamespace(), metav1.NamespaceDefault), Name: written.GetName()},
	}
}
