package workflow

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/pipelines"
)

// +kubebuilder:rbac:groups="",resources=secrets,verbs=get;list;watch;create;patch;delete

// ConnectionOwner reads from a Secret's labels whose connection details it holds.
func ConnectionOwner(secret *corev1.Secret) pipelines.Owner {
	if secret.Labels[api.ConnectionLabel] == "" {
		return pipelines.Owner{}
	}
	return pipelines.Owner{Promise: secret.Labels[api.PromiseNameLabel], Namespace: secret.Namespace, Name: secret.Labels[api.ResourceNameLabel]}
}

// connect keeps a step's Secret of connection details. It never touches a Secret that is another's.
func (e *Engine) connect(ctx context.Context, s *Subject, name string, wanted *pipelines.Connection) error {
	if wanted.Name != "" {
		for _, other := range s.Status.Troth.Steps {
			if other.Name != name && other.ConnectionSecret == wanted.Name && s.evaluates(other.Name) {
				return fmt.Errorf("pipeline %q has its connection details in the Secret %s; give each pipeline its own secretName", other.Name, wanted.Name)
			}
		}
		if err := e.writeConnection(ctx, s, wanted); err != nil {
			return err
		}
	}
	if s.step(name).ConnectionSecret != wanted.Name {
		if err := e.disconnect(ctx, s, name); err != nil {
			return err
		}
	}
	s.step(name).ConnectionSecret = wanted.Name
	return nil
}

func (e *Engine) writeConnection(ctx context.Context, s *Subject, wanted *pipelines.Connection) error {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: s.Owner.Namespace, Name: wanted.Name}}
	describe := func() {
		SetLabel(secret, api.ConnectionLabel, "true")
		SetLabel(secret, api.PromiseNameLabel, s.Owner.Promise)
		SetLabel(secret, api.ResourceNameLabel, s.Owner.Name)
		// For a request that goes without its finalizer.
		secret.OwnerReferences = []metav1.OwnerReference{{APIVersion: s.Object.GetAPIVersion(), Kind: s.Object.GetKind(), Name: s.Owner.Name, UID: s.Object.GetUID()}}
		secret.Data = wanted.Data
	}
	switch err := e.Find(ctx, client.ObjectKeyFromObject(secret), secret); {
	case apierrors.IsNotFound(err):
		describe()
		return e.Create(ctx, secret)
	case err != nil:
		return err
	case ConnectionOwner(secret) != s.Owner:
		return fmt.Errorf("the Secret %s exists, and does not hold this request's connection details; delete it, or have them published under another name", wanted.Name)
	}
	return e.Edit(ctx, secret, describe)
}

// disconnect deletes a step's Secret, unless another step has taken it over.
func (e *Engine) disconnect(ctx context.Context, s *Subject, name string) error {
	held := s.step(name).ConnectionSecret
	shared := slices.ContainsFunc(s.Status.Troth.Steps, func(other api.StepStatus) bool { return other.Name != name && other.ConnectionSecret == held })
	if held != "" && !shared {
		var secret corev1.Secret
		err := e.Find(ctx, client.ObjectKey{Namespace: s.Owner.Namespace, Name: held}, &secret)
		if err == nil && ConnectionOwner(&secret) == s.Owner {
			err = e.Remove(ctx, &secret)
		}
		if client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	s.step(name).ConnectionSecret = ""
	return nil
}

// disconnectUnlisted deletes the Secrets of steps that a finished workflow no longer has.
func (e *Engine) disconnectUnlisted(ctx context.Context, s *Subject) error {
	for _, step := range s.Status.Troth.Steps {
		if !s.evaluates(step.Name) {
			if err := e.disconnect(ctx, s, step.Name); err != nil {
				return err
			}
		}
	}
	s.forgetUnlistedSteps()
	return nil
}

// RemoveConnections deletes a request's Secrets of connection details, also one that its status never came to record.
func (e *Engine) RemoveConnections(ctx context.Context, request pipelines.Owner) error {
	var secrets corev1.SecretList
	err := e.List(ctx, &secrets, client.InNamespace(request.Namespace), client.MatchingLabels{
		api.ConnectionLabel: "true", api.PromiseNameLabel: request.Promise, api.ResourceNameLabel: request.Name,
	})
	for i := 0; err == nil && i < len(secrets.Items); i++ {
		err = e.Remove(ctx, &secrets.Items[i])
	}
	return err
}
