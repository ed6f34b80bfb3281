package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	coordinationv1 "k8s.io/api/coordination/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	troth "github.com/troth-platform/troth/api/troth/v1alpha1"
	"github.com/troth-platform/troth/internal/install"
	"github.com/troth-platform/troth/lib/kube"
	"github.com/troth-platform/troth/lib/names"
	"github.com/troth-platform/troth/lib/phrase"
	"github.com/troth-platform/troth/lib/version"
)

func (e *exam) checkStores(_ context.Context, c *Check) error {
	if c.sum("%s", phrase.Count(len(e.objects.stores), "state store")); len(e.objects.stores) == 0 {
		c.add(Warning, "", "There is no state store, so nothing can be delivered", "create a GitStateStore or a BucketStateStore")
	}
	for _, one := range e.objects.stores {
		if cause := unready(one.status.Conditions); cause != "" {
			c.add(Problem, one.Kind+" "+one.Name, cause, "check its address, and the Secret of its spec.secretRef; it recovers unaided")
		}
	}
	return nil
}

func (e *exam) checkDestinations(_ context.Context, c *Check) error {
	if c.sum("%s", phrase.Count(len(e.objects.destinations), "Destination")); len(e.objects.destinations) == 0 {
		c.add(Warning, "", "There is no Destination, so nothing can be delivered", "add one with troth worker join")
	}
	for _, destination := range e.objects.destinations {
		name := "Destination " + destination.Name
		if cause := unready(destination.Status.Conditions); cause != "" && destination.DeletionTimestamp == nil {
			c.add(Problem, name, cause, fmt.Sprintf("check its spec, and that %s exists and is ready", destination.Spec.StateStoreRef))
		}
		if secrets := apimeta.FindStatusCondition(destination.Status.Conditions, api.SecretsEncryptedCondition); secrets != nil && secrets.Reason == "SecretsInTheClear" {
			c.add(Warning, name, secrets.Message, "give it a key, and then change those Secrets, since a store's history keeps them")
		}
	}
	return nil
}

func (e *exam) checkAgents(ctx context.Context, c *Check) error {
	var leases coordinationv1.LeaseList
	var reports troth.PlacementReportList
	if err := e.List(ctx, &leases, client.MatchingFields{"metadata.name": troth.HeartbeatName}); err != nil {
		return err
	}
	if err := e.List(ctx, &reports, client.MatchingFields{"metadata.name": troth.StoreReportName}); err != nil {
		return err
	}
	heard, reading := map[string]troth.Heartbeat{}, map[string]troth.Report{}
	for i := range leases.Items {
		heard[leases.Items[i].Namespace] = troth.HeartbeatOf(&leases.Items[i])
	}
	for _, report := range reports.Items {
		reading[report.Namespace] = report.Report
	}
	declared, reporting := 0, 0
	for _, destination := range e.objects.destinations {
		if destination.Spec.Agent == nil {
			continue
		}
		declared++
		name, namespace := "Destination "+destination.Name, names.AgentNamespace(destination.Name)
		rejoin := "run troth worker join " + destination.Name + " again"
		switch contact := apimeta.FindStatusCondition(destination.Status.Conditions, api.AgentConnectedCondition); {
		case contact == nil:
			c.add(Warning, name, "The manager has not listened for its agent", seeLogs)
		case contact.Reason == api.IncompatibleReason:
			c.add(Problem, name, contact.Message, "to give it the manager's image, "+rejoin)
		case contact.Status == metav1.ConditionFalse:
			c.add(Problem, name, contact.Message, "see the agent's log on the worker; if its token has lapsed, "+rejoin)
		case contact.Status != metav1.ConditionTrue:
			c.add(Warning, name, contact.Message, "if that lasts, "+rejoin)
		default:
			reporting++
			if report := reading[namespace]; report.State == troth.ReportFailed {
				c.add(Problem, name, "The agent cannot read the state store: "+report.Message, "to renew its credential or its version, "+rejoin)
			}
			if its := heard[namespace].Version; version.Later(e.installed.Version, its) {
				if !version.Valid(its) {
					its = "unknown"
				}
				c.add(Warning, name, fmt.Sprintf("Its agent works, but its version (%s) is earlier than the platform's", its), "to upgrade it, "+rejoin)
			}
		}
	}
	c.sum("%d of %d reporting", reporting, declared)
	return nil
}

func (e *exam) checkPromises(_ context.Context, c *Check) error {
	promises := 0
	for _, one := range e.objects.promises {
		if one.kind == api.PromiseKind {
			promises++
		}
		fix := fmt.Sprintf("see kubectl describe %s %s", strings.ToLower(one.kind), one.name)
		if one.failed {
			c.add(Problem, one.String(), one.cause, fix)
		} else if one.overdue {
			c.add(Warning, one.String(), one.cause, fix)
		}
	}
	c.sum("%s", phrase.Count(promises, "Promise"))
	return nil
}

// checkRequests only warns of a request that fails, since that may be its owner's mistake.
func (e *exam) checkRequests(ctx context.Context, c *Check) error {
	var kinds apiextensionsv1.CustomResourceDefinitionList
	if err := e.List(ctx, &kinds, client.HasLabels{api.PromiseNameLabel}); err != nil {
		return err
	}
	total, ready := 0, 0
	for i := range kinds.Items {
		kind := &kinds.Items[i]
		var troubled []subject
		if err := install.EachOf(ctx, e, kind, func(object client.Object) error {
			seen := e.subjectOf(object.(*unstructured.Unstructured))
			if total++; seen.cause == "" {
				ready++
			} else if (seen.failed || seen.overdue) && object.GetDeletionTimestamp() == nil {
				troubled = append(troubled, seen)
			}
			return nil
		}); err != nil {
			c.add(Problem, e.Describe(kind), "Its requests cannot be listed: "+err.Error(), "if it has a conversion webhook, bring that back")
		}
		if len(troubled) > 0 {
			c.add(Warning, "Promise "+kind.Labels[api.PromiseNameLabel], fmt.Sprintf("%s not ready, such as %s: %s", phrase.Count(len(troubled), "request"), troubled[0].name, troubled[0].cause),
				"see kubectl get "+kind.Name+" -A -o wide")
		}
	}
	c.sum("%d of %d ready", ready, total)
	return nil
}

func (e *exam) checkDeletions(_ context.Context, c *Check) error {
	for _, one := range e.objects.stuck {
		message, fix := one.cause, "do what the message says, and do not remove the finalizer, which would leave workloads behind"
		ours := func(finalizer string) bool {
			return kube.Held(&metav1.ObjectMeta{Finalizers: []string{finalizer}}) || finalizer == api.DestinationCleanupFinalizer
		}
		if !slices.ContainsFunc(one.finalizers, ours) {
			message, fix = "It is held by "+strings.Join(one.finalizers, ", "), "see to the controller that owns that finalizer"
		} else if message == "" {
			message, fix = "The manager has not acted on it", seeLogs
		}
		c.add(Problem, one.String(), fmt.Sprintf("Its deletion has taken over %s. %s", e.patience, message), fix)
	}
	return nil
}
