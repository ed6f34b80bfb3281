package kube

import (
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
)

// Peer is a pod, as NetworkPolicies see it.
type Peer struct {
	Namespace *corev1.Namespace
	Labels    map[string]string
	// Address may be unknown, and then any block of addresses is taken to hold it.
	Address string
}

// Blockers names the NetworkPolicies that keep one pod from a TCP port of another, at either end.
// Policies only ever allow, so these are all that select a pod when none of them does.
func Blockers(policies []networkingv1.NetworkPolicy, from, to Peer, port corev1.ContainerPort) (egress, ingress []string) {
	var leaves, enters bool
	for _, policy := range policies {
		if isolates(policy, networkingv1.PolicyTypeEgress, from) {
			egress = append(egress, policy.Name)
			leaves = leaves || slices.ContainsFunc(policy.Spec.Egress, func(rule networkingv1.NetworkPolicyEgressRule) bool {
				return hasPort(rule.Ports, port) && hasPeer(rule.To, policy.Namespace, to)
			})
		}
		if isolates(policy, networkingv1.PolicyTypeIngress, to) {
			ingress = append(ingress, policy.Name)
			enters = enters || slices.ContainsFunc(policy.Spec.Ingress, func(rule networkingv1.NetworkPolicyIngressRule) bool {
				return hasPort(rule.Ports, port) && hasPeer(rule.From, policy.Namespace, from)
			})
		}
	}
	if leaves {
		egress = nil
	}
	if enters {
		ingress = nil
	}
	return egress, ingress
}

// isolates relies on the API server, which fills in the policy's types.
func isolates(policy networkingv1.NetworkPolicy, direction networkingv1.PolicyType, pod Peer) bool {
	return policy.Namespace == pod.Namespace.Name && slices.Contains(policy.Spec.PolicyTypes, direction) && selects(&policy.Spec.PodSelector, pod.Labels)
}

// selects takes a selector that is left out to match all.
func selects(selector *metav1.LabelSelector, set labels.Set) bool {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return selector == nil || err == nil && parsed.Matches(set)
}

func hasPort(listed []networkingv1.NetworkPolicyPort, port corev1.ContainerPort) bool {
	return len(listed) == 0 || slices.ContainsFunc(listed, func(one networkingv1.NetworkPolicyPort) bool {
		switch {
		case ptr.Deref(one.Protocol, corev1.ProtocolTCP) != corev1.ProtocolTCP:
			return false
		case one.Port == nil:
			return true
		case one.Port.Type == intstr.String:
			return one.Port.StrVal == port.Name
		}
		return one.Port.IntVal <= port.ContainerPort && port.ContainerPort <= ptr.Deref(one.EndPort, one.Port.IntVal)
	})
}

func hasPeer(listed []networkingv1.NetworkPolicyPeer, ownNamespace string, pod Peer) bool {
	return len(listed) == 0 || slices.ContainsFunc(listed, func(one networkingv1.NetworkPolicyPeer) bool {
		if one.IPBlock != nil {
			address, err := netip.ParseAddr(pod.Address)
			holds := func(block string) bool {
				prefix, err := netip.ParsePrefix(block)
				return err == nil && prefix.Contains(address)
			}
			return err != nil || holds(one.IPBlock.CIDR) && !slices.ContainsFunc(one.IPBlock.Except, holds)
		}
		if one.NamespaceSelector == nil && pod.Namespace.Name != ownNamespace {
			return false
		}
		return selects(one.NamespaceSelector, pod.Namespace.Labels) && selects(one.PodSelector, pod.Labels)
	})
}
