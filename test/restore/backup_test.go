//go:build long

package restore_test

import (
	"context"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	troth "github.com/troth-platform/troth/api/troth/v1alpha1"
	"github.com/troth-platform/troth/lib/seal"
)

// backup holds objects as Velero restores them, and in its order: CRDs, namespaces, Secrets, and then the rest by name.
type backup []unstructured.Unstructured

func (p *platform) backUp() (taken backup) {
	GinkgoHelper()
	add := func(kind schema.GroupVersionKind, options ...client.ListOption) {
		var list unstructured.UnstructuredList
		list.SetGroupVersionKind(kind)
		Expect(p.Client.List(context.Background(), &list, options...)).To(Succeed())
		Expect(list.Items).NotTo(BeEmpty(), kind.Kind)
		taken = append(taken, list.Items...)
	}
	add(schema.FromAPIVersionAndKind("apiextensions.k8s.io/v1", "CustomResourceDefinition"), client.HasLabels{api.PromiseNameLabel})
	add(schema.FromAPIVersionAndKind("v1", "Namespace"))
	add(schema.FromAPIVersionAndKind("v1", "Secret"), client.HasLabels{seal.KeyLabel})
	add(schema.FromAPIVersionAndKind("v1", "Secret"), client.MatchingFields{"metadata.name": p.ID})
	add(troth.GroupVersion.WithKind("Chunk"))
	add(api.GroupVersion.WithKind("Destination"))
	add(api.GroupVersion.WithKind("GitStateStore"))
	add(troth.GroupVersion.WithKind("PlacementReport"))
	for _, kind := range []string{"PromiseRelease", "PromiseRevision", "Promise", "ResourceBinding"} {
		add(api.GroupVersion.WithKind(kind))
	}
	for _, promise := range []string{p.ID, p.ID + "-composed", p.ID + "-hooked", p.ID + "-shared"} {
		add(schema.FromAPIVersionAndKind(promise+".example.com/v1", "Thing"))
	}
	add(api.GroupVersion.WithKind("WorkPlacement"))
	add(api.GroupVersion.WithKind("Work"))

	for i := range taken {
		object := &taken[i]
		delete(object.Object, "status")
		for _, field := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "generateName", "ownerReferences", "managedFields"} {
			unstructured.RemoveNestedField(object.Object, "metadata", field)
		}
		object.SetLabels(labels.Merge(object.GetLabels(), labels.Set{"velero.io/restore-name": "restore"}))
	}
	return taken
}

func isOf(kinds ...string) func(unstructured.Unstructured) bool {
	return func(object unstructured.Unstructured) bool { return slices.Contains(kinds, object.GetKind()) }
}

func (b backup) without(kinds ...string) backup {
	return slices.DeleteFunc(slices.Clone(b), isOf(kinds...))
}

func (b backup) only(kinds ...string) backup {
	return slices.DeleteFunc(slices.Clone(b), func(object unstructured.Unstructured) bool { return !isOf(kinds...)(object) })
}

// reordered keeps first what the other objects cannot be created without.
func (b backup) reordered(change func(backup)) backup {
	rest := b.without("CustomResourceDefinition", "Namespace")
	change(rest)
	return append(b.only("CustomResourceDefinition", "Namespace"), rest...)
}

// restore creates each object once, and passes over one that exists. It gives a manager time to act on each part of the whole.
func (b backup) restore(on client.Client, pause time.Duration) {
	GinkgoHelper()
	for i, object := range b {
		if i > 0 && (b[i-1].GetKind() != object.GetKind() || strings.HasPrefix(object.GetKind(), "Work") && i%8 == 0) {
			time.Sleep(pause)
		}
		var err error
		Eventually(func() error {
			err = on.Create(context.Background(), object.DeepCopy(), client.FieldValidation(metav1.FieldValidationStrict))
			return err
		}).Should(Or(Succeed(), Not(MatchError(apimeta.IsNoMatchError, "is not served yet"))))
		Expect(client.IgnoreAlreadyExists(err)).To(Succeed(), "%s %s", object.GetKind(), object.GetName())
	}
}

func isNamed(name string) func(unstructured.Unstructured) bool {
	return func(object unstructured.Unstructured) bool { return object.GetName() == name }
}
