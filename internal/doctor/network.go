package doctor

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/kube"
	"github.com/troth-platform/troth/lib/phrase"
)

var uploadPort = corev1.ContainerPort{Name: "upload", ContainerPort: 9443}

// checkNetwork works out from the NetworkPolicies whether a pipeline's pod could deliver its result.
func (e *exam) checkNetwork(ctx context.Context, c *Check) error {
	if e.manager.deployment == nil {
		c.skip("no manager in the cluster receives uploads")
		return nil
	}
	var policies networkingv1.NetworkPolicyList
	if err := e.List(ctx, &policies); err != nil {
		return err
	}
	podIn := func(name string, labels map[string]string) (kube.Peer, error) {
		namespace := &corev1.Namespace{}
		namespace.Name = name
		err := e.Get(ctx, client.ObjectKey{Name: name}, namespace)
		return kube.Peer{Namespace: namespace, Labels: labels}, client.IgnoreNotFound(err)
	}
	receiver, err := podIn(api.SystemNamespace, e.manager.deployment.Spec.Template.Labels)
	if err != nil {
		return err
	}
	if len(e.manager.pods) > 0 {
		receiver.Address = e.manager.pods[0].Status.PodIP
	}
	namespaces := sets.List(e.objects.running.Clone().Insert(api.SystemNamespace))
	for _, name := range namespaces {
		sender, err := podIn(name, map[string]string{api.RunLabel: "any"})
		if err != nil {
			return err
		}
		// The platform's own namespace matters only once a Promise has a pipeline of its own.
		severity := Problem
		if !e.objects.running.Has(name) {
			severity = Warning
		}
		egress, ingress := kube.Blockers(policies.Items, sender, receiver, uploadPort)
		if len(egress) > 0 {
			c.add(severity, "Namespace "+name, "Pipelines here cannot upload their results, for the NetworkPolicy "+strings.Join(egress, ", "),
				"kubectl apply -n "+name+" -f config/network-policy")
		}
		if len(ingress) > 0 {
			c.add(severity, "Namespace "+name, "The manager cannot receive results from here, for its own namespace's NetworkPolicy "+strings.Join(ingress, ", "),
				reinstall+", which restores the NetworkPolicy troth-manager")
		}
	}
	c.sum("uploads from %s", phrase.Count(len(namespaces), "namespace"))
	return nil
}
