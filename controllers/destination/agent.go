package destination

import (
	"context"
	"fmt"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	troth "github.com/troth-platform/troth/api/troth/v1alpha1"
	"github.com/troth-platform/troth/lib/kube"
	"github.com/troth-platform/troth/lib/names"
)

// +kubebuilder:rbac:groups="",resources=namespaces,verbs=get;list;create;delete

// enrolmentCheck is how often an agent's namespace and rights are read, and repaired if need be.
// Watching them would mean caching every namespace's roles.
const enrolmentCheck = 5 * time.Minute

// agentAccess lets an agent report in its own namespace, watch its own Destination and renew its token, and nothing else.
// The enrolment account may only ask for that token.
func agentAccess(destination *api.Destination) []client.Object {
	namespace := names.AgentNamespace(destination.Name)
	newAccount := func(name string) client.Object {
		return &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: agentLabels(destination)}}
	}
	account, enrolment := newAccount(troth.AgentServiceAccount), newAccount(troth.EnrolmentServiceAccount)
	askForToken := rbacv1.PolicyRule{
		APIGroups: []string{corev1.GroupName}, Resources: []string{"serviceaccounts/token"}, ResourceNames: []string{troth.AgentServiceAccount},
		Verbs: []string{"create"},
	}
	enrol := kube.Grant{Account: client.ObjectKeyFromObject(enrolment), Labels: agentLabels(destination), Rules: []rbacv1.PolicyRule{askForToken}}
	report := kube.Grant{Account: client.ObjectKeyFromObject(account), Labels: agentLabels(destination), Rules: []rbacv1.PolicyRule{{
		APIGroups: []string{troth.GroupVersion.Group}, Resources: []string{"placementreports"},
		Verbs: []string{"get", "list", "watch", "create", "update", "patch", "delete"},
	}, {
		// Server-side apply names the object that it creates, so the rule can too.
		APIGroups: []string{coordinationv1.GroupName}, Resources: []string{"leases"}, ResourceNames: []string{troth.HeartbeatName},
		Verbs: []string{"create", "patch"},
	}, askForToken}}
	follow := report
	follow.Rules = []rbacv1.PolicyRule{{
		APIGroups: []string{api.GroupVersion.Group}, Resources: []string{"destinations"}, ResourceNames: []string{destination.Name},
		Verbs: []string{"get", "list", "watch"},
	}}
	return slices.Concat(report.InNamespace(troth.AgentServiceAccount), enrol.InNamespace(troth.EnrolmentServiceAccount),
		follow.ClusterWide(namespace, namespace), []client.Object{account, enrolment})
}

func agentLabels(destination *api.Destination) map[string]string {
	return map[string]string{api.DestinationLabel: names.Label(destination.Name)}
}

func (r *Reconciler) enrolAgent(ctx context.Context, destination *api.Destination) error {
	// Joining again may have revoked the accounts, and waits for new ones.
	joined := destination.Annotations[troth.JoinAnnotation]
	if checkedFor, enrolled := r.enrolled.Get(destination.UID); destination.Spec.Agent == nil || enrolled && checkedFor == joined {
		return nil
	}
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: names.AgentNamespace(destination.Name)}}
	err := r.clients.Live.Get(ctx, client.ObjectKeyFromObject(namespace), namespace)
	if apierrors.IsNotFound(err) {
		namespace.Labels = agentLabels(destination)
		err = r.clients.Create(ctx, namespace)
	}
	switch {
	case err != nil:
		return fmt.Errorf("creating the agent's namespace: %w", err)
	case namespace.DeletionTimestamp != nil:
		return fmt.Errorf("waiting for an earlier namespace %s to go", namespace.Name)
	case namespace.Labels[api.DestinationLabel] != names.Label(destination.Name):
		// Whoever can write in that namespace could speak for the worker.
		return fmt.Errorf("namespace %s exists and was not made for this Destination's agent; delete it, or rename the Destination", namespace.Name)
	}
	if err := r.clients.EnsureAccess(ctx, api.DestinationLabel, agentAccess(destination)...); err != nil {
		return err
	}
	r.enrolled.Set(destination.UID, joined, enrolmentCheck)
	return nil
}

// dismissAgent revokes the agent of a Destination that is going, or no longer declares one.
func (r *Reconciler) dismissAgent(ctx context.Context, destination *api.Destination) error {
	wanted := destination.Spec.Agent != nil && destination.DeletionTimestamp == nil
	if wanted || !controllerutil.ContainsFinalizer(destination, api.CleanupFinalizer) {
		return nil
	}
	r.enrolled.Delete(destination.UID)
	// The accounts are not left to their namespace, whose deletion can be held up.
	return r.clients.RemoveAll(ctx, agentLabels(destination), append(kube.RoleLists(), &corev1.ServiceAccountList{}, &corev1.NamespaceList{})...)
}
