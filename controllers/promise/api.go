package promise

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/conversion"
	"github.com/troth-platform/troth/controllers/conversion/rules"
	"github.com/troth-platform/troth/controllers/internal/definition"
	"github.com/troth-platform/troth/controllers/workflow"
	"github.com/troth-platform/troth/lib/kube"
	"github.com/troth-platform/troth/lib/names"
)

// +kubebuilder:rbac:groups=apiextensions.k8s.io,resources=customresourcedefinitions,verbs=get;list;watch;create;update;delete

type crd = apiextensionsv1.CustomResourceDefinition

// refusal is a fault in a Promise, which no retry mends.
type refusal struct{ error }

// errNotServedYet ends with an event on the CRD.
var errNotServedYet = errors.New("the CRD is not established yet")

// serve runs the controller of a Promise's kind, and gives its CRD if it has one.
// With update it first makes the CRD agree with the Promise.
func (r *reconciler) serve(ctx context.Context, s *workflow.Subject, update bool) (*crd, error) {
	served, err := r.servedBy(ctx, r.Client, s)
	if err != nil {
		return nil, err
	}
	var refused error
	if update {
		served, refused = r.applyCRD(ctx, s, served)
	}
	if served == nil {
		return nil, refused
	}
	// A CRD whose new names clash stays established under its old ones, so its requests are still served.
	err = r.startKind(ctx, s.Owner.Promise, served)
	if accepted := apihelpers.FindCRDCondition(served, apiextensionsv1.NamesAccepted); update && refused == nil && accepted != nil && accepted.Status == apiextensionsv1.ConditionFalse {
		refused = refusal{fmt.Errorf("spec.api: %s in group %s; choose other names", accepted.Message, served.Spec.Group)}
	}
	if err == nil || errors.Is(err, errNotServedYet) {
		return served, cmp.Or(refused, err)
	}
	return served, err
}

func (r *reconciler) servedBy(ctx context.Context, reader client.Reader, s *workflow.Subject) (*crd, error) {
	var crds apiextensionsv1.CustomResourceDefinitionList
	if err := reader.List(ctx, &crds, client.MatchingLabels{api.PromiseNameLabel: s.Owner.Promise}); err != nil {
		return nil, err
	}
	// A CRD among a Promise's dependencies may carry its label too.
	if at := slices.IndexFunc(crds.Items, func(labelled crd) bool {
		// One that Kratix made has no annotation.
		return labelled.Annotations[definition.AppliedAnnotation] != "" || s.Definition.CRD != nil && labelled.Name == s.Definition.CRD.Name
	}); at >= 0 {
		return &crds.Items[at], nil
	}
	return nil, nil
}

// applyCRD gives the CRD that the Promise serves afterwards, whether or not it fails.
func (r *reconciler) applyCRD(ctx context.Context, s *workflow.Subject, served *crd) (*crd, error) {
	wanted := s.Definition.CRD
	// A CRD that was never established holds no requests, so its names can still be corrected.
	established := served != nil && apihelpers.IsCRDConditionTrue(served, apiextensionsv1.Established)
	switch renamed := served != nil && (wanted == nil || wanted.Name != served.Name); {
	case renamed && established:
		return served, refusal{fmt.Errorf("spec.api cannot be removed or renamed, as that would delete its requests; restore %s, or delete the Promise and install it again", served.Name)}
	case renamed:
		return nil, cmp.Or(r.Remove(ctx, served), errNotServedYet)
	case wanted == nil:
		return nil, nil
	}
	encoded, err := json.Marshal(wanted)
	if err != nil {
		return served, err
	}
	hash := names.ID(string(encoded))
	if served != nil && served.Annotations[definition.AppliedAnnotation] == hash {
		return served, nil
	}
	wanted = wanted.DeepCopy()
	metav1.SetMetaDataAnnotation(&wanted.ObjectMeta, definition.AppliedAnnotation, hash)
	if err := r.converter.Connect(wanted); err != nil {
		return served, refusal{err}
	}
	written, err := r.writeCRD(ctx, s.Owner.Promise, wanted)
	if apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) {
		err = refusal{fmt.Errorf("spec.api: %w", err)}
	}
	if err != nil {
		return served, err
	}
	return written, nil
}

// writeCRD takes over a CRD that exists, unless another Promise serves it.
func (r *reconciler) writeCRD(ctx context.Context, promise string, wanted *crd) (*crd, error) {
	live := &crd{}
	if err := r.Live.Get(ctx, client.ObjectKeyFromObject(wanted), live); apierrors.IsNotFound(err) {
		return wanted, r.Create(ctx, wanted)
	} else if err != nil {
		return nil, err
	}
	if owner := live.Labels[api.PromiseNameLabel]; owner != "" && owner != promise {
		if err := r.Live.Get(ctx, client.ObjectKey{Name: owner}, &api.Promise{}); err == nil {
			return nil, refusal{fmt.Errorf("spec.api: %s is served by Promise %s; choose another group or name, or delete that Promise", live.Name, owner)}
		} else if !apierrors.IsNotFound(err) {
			return nil, err
		}
	}
	if live.Labels[api.PromiseNameLabel] == promise && live.Annotations[definition.AppliedAnnotation] == wanted.Annotations[definition.AppliedAnnotation] {
		return live, nil
	}
	if err := conversion.CheckChange(live, wanted); err != nil {
		return nil, refusal{err}
	}
	keepInjectedCA(live, wanted)
	before := live.DeepCopy()
	conversion.PrepareChange(live, wanted)
	live.Spec = wanted.Spec
	live.Labels, live.Annotations = labels.Merge(live.Labels, wanted.Labels), labels.Merge(live.Annotations, wanted.Annotations)
	return live, r.Bounded(before, live, func() error { return r.Update(ctx, live) })
}

// keepInjectedCA lets an author's own webhook go on working with the CA that a tool such as cert-manager has put on the CRD.
func keepInjectedCA(live, wanted *crd) {
	endpoint := func(of *crd) *apiextensionsv1.WebhookClientConfig {
		if of.Spec.Conversion == nil || of.Spec.Conversion.Webhook == nil || rules.Attached(of) {
			return nil
		}
		return of.Spec.Conversion.Webhook.ClientConfig
	}
	if old, next := endpoint(live), endpoint(wanted); old != nil && next != nil && len(next.CABundle) == 0 &&
		ptr.Equal(old.URL, next.URL) && (old.Service == nil) == (next.Service == nil) {
		next.CABundle = old.CABundle
	}
}

// startKind gives the manager its rights on a kind, which it has on no other, and starts its controller.
func (r *reconciler) startKind(ctx context.Context, promise string, served *crd) error {
	if !apihelpers.IsCRDConditionTrue(served, apiextensionsv1.Established) {
		return errNotServedYet
	}
	resource := definition.Resource(served)
	grant := kube.Grant{
		Account: client.ObjectKey{Namespace: api.SystemNamespace, Name: api.ManagerName},
		Labels:  map[string]string{api.PromiseNameLabel: promise},
		Rules: []rbacv1.PolicyRule{{
			APIGroups: []string{resource.Group}, Resources: []string{resource.Resource},
			Verbs: []string{"get", "list", "watch", "create", "patch", "delete"},
		}, {
			APIGroups: []string{resource.Group}, Resources: []string{resource.Resource + "/status"}, Verbs: []string{"patch"},
		}},
	}
	role := "troth-manager:" + promise
	if err := r.EnsureAccess(ctx, api.PromiseNameLabel, grant.ClusterWide(role, role)...); err != nil {
		return err
	}
	// No event says when the API server starts to honour a new role or route.
	settling := wait.Backoff{Duration: 5 * time.Millisecond, Factor: 2, Steps: 10}
	return retry.OnError(settling, func(err error) bool { return apierrors.IsForbidden(err) || apierrors.IsNotFound(err) }, func() error {
		return r.kinds.Serve(ctx, promise, served.UID, resource)
	})
}
