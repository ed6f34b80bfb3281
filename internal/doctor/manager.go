package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/admission"
	"github.com/troth-platform/troth/lib/kube"
	"github.com/troth-platform/troth/lib/phrase"
	"github.com/troth-platform/troth/lib/settings"
)

const (
	probeTimeout = 15 * time.Second
	// expiryNotice is well after the manager should have replaced its CA.
	expiryNotice = 14 * 24 * time.Hour

	deploymentName = "Deployment " + api.SystemNamespace + "/" + api.ManagerName
	seeLogs        = "see kubectl logs -n " + api.SystemNamespace + " deployment/" + api.ManagerName
)

// manager is how the manager is run.
type manager struct {
	// deployment is nil if there is none.
	deployment *appsv1.Deployment
	pods       []corev1.Pod
	// outside is true of one that the API server calls by URL, as a sandbox's.
	outside bool
}

func (e *exam) checkManager(ctx context.Context, c *Check) error {
	var deployment appsv1.Deployment
	if err := e.Get(ctx, client.ObjectKey{Namespace: api.SystemNamespace, Name: api.ManagerName}, &deployment); apierrors.IsNotFound(err) {
		var webhooks registrationv1.ValidatingWebhookConfiguration
		if err := e.Get(ctx, client.ObjectKey{Name: admission.ConfigurationName}, &webhooks); client.IgnoreNotFound(err) != nil {
			return err
		}
		if e.manager.outside = len(webhooks.Webhooks) > 0 && webhooks.Webhooks[0].ClientConfig.URL != nil; e.manager.outside {
			c.skip("it runs outside the cluster; admission shows whether it is up")
		} else {
			c.add(Problem, deploymentName, "It is missing", reinstall)
		}
		return nil
	} else if err != nil {
		return err
	}
	var pods corev1.PodList
	if err := e.List(ctx, &pods, client.InNamespace(api.SystemNamespace), client.MatchingLabels(deployment.Spec.Selector.MatchLabels)); err != nil {
		return err
	}
	e.manager = manager{deployment: &deployment, pods: pods.Items}

	status, wanted := deployment.Status, ptr.Deref(deployment.Spec.Replicas, 1)
	cause, seePods := cmp.Or(kube.RolloutCause(&deployment, pods.Items), "the pods give no cause"), "see kubectl describe pods -n "+api.SystemNamespace
	scale := "kubectl scale -n " + api.SystemNamespace + " deployment/" + api.ManagerName + " --replicas 2"
	switch c.sum("%d of %s available", status.AvailableReplicas, phrase.Count(int(wanted), "replica")); {
	case wanted == 0:
		c.add(Problem, deploymentName, "It is scaled to 0", scale)
	case status.AvailableReplicas == 0:
		c.add(Problem, deploymentName, "No replica is available: "+cause, seePods)
	case status.AvailableReplicas < wanted:
		c.add(Warning, deploymentName, "A replica is not available: "+cause, seePods)
	case status.UpdatedReplicas < status.Replicas || status.ObservedGeneration < deployment.Generation:
		c.add(Warning, deploymentName, "A rollout is unfinished: "+cause, seePods)
	case wanted == 1:
		c.add(Warning, deploymentName, "With one replica, Promises cannot be applied while it restarts", scale)
	}
	for _, pod := range pods.Items {
		for _, container := range pod.Status.ContainerStatuses {
			if end := container.LastTerminationState.Terminated; end != nil && end.Reason == "OOMKilled" {
				c.add(Warning, e.Describe(&pod), "It was killed for lack of memory", "raise the limit with kubectl set resources, which upgrades keep")
			}
		}
	}
	return nil
}

func (e *exam) checkLeader(ctx context.Context, c *Check) error {
	key, lease := client.ObjectKey{Namespace: api.SystemNamespace, Name: api.ManagerLease}, &coordinationv1.Lease{}
	if err := e.Get(ctx, key, lease); client.IgnoreNotFound(err) != nil {
		return err
	}
	holder, _, _ := strings.Cut(ptr.Deref(lease.Spec.HolderIdentity, ""), "_")
	switch {
	case holder == "" && e.manager.outside:
		c.skip("the manager holds no election")
		return nil
	case holder == "":
		c.add(Problem, "Lease "+key.String(), "No replica leads, so nothing is reconciled", seeLogs)
		return nil
	}
	c.sum("%s", holder)
	lasts := time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second
	if lease.Spec.RenewTime != nil && time.Since(lease.Spec.RenewTime.Time).Abs() < lasts {
		return nil
	}
	// This machine's clock may be wrong, so only a Lease that stands still has run out.
	timing := settings.Defaults().LeaderElection
	if configured, err := settings.Load(ctx, e); err == nil {
		timing = configured.LeaderElection
	}
	if wait.PollUntilContextTimeout(ctx, 250*time.Millisecond, 2*timing.RetryPeriod.Duration, false, func(ctx context.Context) (bool, error) {
		var now coordinationv1.Lease
		return e.Get(ctx, key, &now) == nil && now.ResourceVersion != lease.ResourceVersion, nil
	}) != nil {
		c.add(Problem, "Lease "+key.String(), holder+" has stopped renewing it, and no replica has taken over", seeLogs)
	}
	return nil
}

func (e *exam) checkAdmission(ctx context.Context, c *Check) error {
	var validating registrationv1.ValidatingWebhookConfiguration
	for _, configuration := range []client.Object{&registrationv1.MutatingWebhookConfiguration{}, &validating} {
		configuration.SetName(admission.ConfigurationName)
		if err := e.Get(ctx, client.ObjectKeyFromObject(configuration), configuration); apierrors.IsNotFound(err) {
			c.add(Warning, e.Describe(configuration), "It is missing, so mistakes show only after they are stored", reinstall)
		} else if err != nil {
			return err
		}
	}
	if len(validating.Webhooks) == 0 {
		return nil
	}
	name, restart := e.Describe(&validating), "the manager sets the caBundle when it runs; "+seeLogs
	probing, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	switch err := admission.Probe(probing, e); {
	case err == nil:
		c.sum("reachable and trusted")
	case apierrors.IsForbidden(err):
		return err
	case strings.Contains(err.Error(), "x509") || strings.Contains(err.Error(), "root certificates"):
		c.add(Problem, name, "The API server does not trust the manager, so no Promise can be applied: "+err.Error(), restart)
	case e.manager.outside:
		c.add(Problem, name, "The manager does not answer: "+err.Error(), "start it; for a sandbox, see troth sandbox status")
	default:
		c.add(Problem, name, "The API server does not reach the manager, so no Promise can be applied: "+err.Error(),
			"check that a replica is available, and that firewalls let the control plane reach its port 10250")
	}
	var expiries []time.Time
	authorities, _ := certutil.ParseCertsPEM(validating.Webhooks[0].ClientConfig.CABundle) // The probe has failed on a bundle with none.
	for _, authority := range authorities {
		expiries = append(expiries, authority.NotAfter)
	}
	if len(expiries) > 0 {
		if last := slices.MaxFunc(expiries, time.Time.Compare); time.Until(last) < expiryNotice {
			c.add(Warning, name, fmt.Sprintf("The manager's CA ends on %s, and has not been replaced", last.Format(time.DateOnly)), seeLogs)
		}
	}
	return nil
}
