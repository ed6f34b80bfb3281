// Package request does what an app team does with requests: it lists, makes, changes and follows them, and
// steers their workflows. It needs no right but on the requests themselves.
package request

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/workflow"
	"github.com/troth-platform/troth/internal/caller"
	"github.com/troth-platform/troth/internal/catalog"
	"github.com/troth-platform/troth/internal/offline"
	"github.com/troth-platform/troth/lib/kube"
	"github.com/troth-platform/troth/pipelines"
)

// PromiseWord stands for the kind in promise/NAME.
const PromiseWord = "promise"

// Address names a request, or a Promise, which has a workflow and output too.
type Address struct {
	Kind schema.GroupVersionKind
	// Word is what commands call the kind.
	Word string
	client.ObjectKey
}

// AddressOf names a request of an offer.
func AddressOf(offer *catalog.Offer, namespace, name string) Address {
	word := offer.Name
	if IsPromiseWord(word) {
		word = offer.Qualified()
	}
	return Address{offer.GroupVersionKind(), word, client.ObjectKey{Namespace: namespace, Name: name}}
}

// PromiseAddress names a Promise.
func PromiseAddress(name string) Address {
	return Address{api.GroupVersion.WithKind(api.PromiseKind), PromiseWord, client.ObjectKey{Name: name}}
}

// IsPromiseWord reports whether a word names the kind Promise.
func IsPromiseWord(word string) bool {
	return slices.Contains([]string{PromiseWord, PromiseWord + "s"}, strings.TrimSuffix(strings.ToLower(word), "."+api.GroupVersion.Group))
}

// CheckName refuses what cannot be an object's name.
func CheckName(name string) error {
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return fmt.Errorf("%q cannot be a name; use lower-case letters, digits, dashes and dots, with a letter or a digit at each end", name)
	}
	return nil
}

// IsPromise tells a Promise from a request.
func (a Address) IsPromise() bool { return a.Kind.Group == api.GroupVersion.Group }

// Ref is KIND/NAME, as commands take it.
func (a Address) Ref() string { return a.Word + "/" + a.Name }

// String is the kind, then namespace/name.
func (a Address) String() string {
	return a.Kind.Kind + " " + strings.TrimPrefix(a.Namespace+"/"+a.Name, "/")
}

// Blank is an object with nothing but this address.
func (a Address) Blank() *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(a.Kind)
	object.SetNamespace(a.Namespace)
	object.SetName(a.Name)
	return object
}

func (a Address) blankList() *unstructured.UnstructuredList {
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(a.Kind.GroupVersion().WithKind(a.Kind.Kind + "List"))
	return list
}

// Subject is a request or a Promise, as it was read.
type Subject struct {
	Address
	Object *unstructured.Unstructured
	Status api.WorkflowStatus

	// promisePaused is nil unless a request's Promise has been read too.
	promisePaused *bool
}

// SubjectOf reads an object's status.
func SubjectOf(address Address, object *unstructured.Unstructured) *Subject {
	address.ObjectKey = client.ObjectKeyFromObject(object)
	// The schema has vouched for its shape.
	status, _ := workflow.StatusOf(object)
	if object.GetDeletionTimestamp() != nil && !kube.Held(object) {
		// The platform lets go once the output has gone, and does not write the status again to say so.
		status.Troth.Destinations = nil
	}
	return &Subject{Address: address, Object: object, Status: status}
}

// ErrNotFound is that of Get for an object that does not exist.
var ErrNotFound = errors.New("does not exist")

// Get reads a subject. If there is none, its error names the likely one.
func Get(ctx context.Context, c *caller.Client, address Address) (*Subject, error) {
	subject, err := read(ctx, c, address)
	if address.IsPromise() && apimeta.IsNoMatchError(err) {
		return nil, catalog.ErrNoPlatform
	} else if !errors.Is(err, ErrNotFound) {
		return subject, err
	}
	if likely := offline.Suggest(address.Name, Names(ctx, c, address)); likely != "" {
		return nil, fmt.Errorf("%w; did you mean %s?", err, likely)
	}
	if address.IsPromise() {
		return nil, fmt.Errorf("%w; troth catalog lists the Promises", err)
	}
	return nil, fmt.Errorf("%w; give its namespace with -n, or list the requests with %s", err, address.InNamespace("troth", "get"))
}

func read(ctx context.Context, c *caller.Client, address Address) (*Subject, error) {
	object := address.Blank()
	switch err := c.Get(ctx, address.ObjectKey, object); {
	case apierrors.IsNotFound(err):
		return nil, fmt.Errorf("%s %w", address, ErrNotFound)
	case err != nil:
		return nil, fmt.Errorf("cannot read %s: %w", address, err)
	}
	subject := SubjectOf(address, object)
	if subject.blamesPromise() {
		subject.askPromise(ctx, c)
	}
	return subject, nil
}

// Owner is the subject as its runs and Works name it. A request's Promise is empty until the platform has seen it.
func (s *Subject) Owner() pipelines.Owner {
	if s.IsPromise() {
		return pipelines.Owner{Promise: s.Name}
	}
	return pipelines.Owner{Promise: s.Object.GetLabels()[api.PromiseNameLabel], Namespace: s.Namespace, Name: s.Name}
}

// Deleting reports whether it has been deleted, and is still held.
func (s *Subject) Deleting() bool { return s.Object.GetDeletionTimestamp() != nil }

// Labelled reports whether it has a control label.
func (s *Subject) Labelled(label string) bool { return workflow.Labelled(s.Object, label) }

// Current is the first pipeline that has not succeeded, or nil.
func (s *Subject) Current() *api.PipelineStatus { return workflow.Current(&s.Status) }

// Step gives the state of a composition or a hook, and nil for a pipeline of containers.
func (s *Subject) Step(pipeline string) *api.StepStatus {
	steps := s.Status.Troth.Steps
	at := slices.IndexFunc(steps, func(step api.StepStatus) bool { return step.Name == pipeline })
	if at < 0 || s.Status.Troth.Workflow.Action == api.ActionDelete {
		return nil
	}
	return &steps[at]
}
