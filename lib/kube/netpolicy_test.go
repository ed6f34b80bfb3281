package kube_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/troth-platform/troth/lib/kube"
)

var _ = DescribeTable("whether a NetworkPolicy keeps a pod in team from 10.1.0.5:9443 in system",
	func(namespace, spec string, blocked bool) {
		pod := func(namespace, role, address string) kube.Peer {
			named := metav1.ObjectMeta{Name: namespace, Labels: map[string]string{"name": namespace}}
			return kube.Peer{Namespace: &corev1.Namespace{ObjectMeta: named}, Labels: map[string]string{"role": role}, Address: address}
		}
		policy := networkingv1.NetworkPolicy{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "p"}}
		Expect(yaml.UnmarshalStrict([]byte("{policyTypes: [Egress, Ingress], "+spec+"}"), &policy.Spec)).To(Succeed())
		egress, ingress := kube.Blockers([]networkingv1.NetworkPolicy{policy}, pod("team", "run", ""), pod("system", "manager", "10.1.0.5"),
			corev1.ContainerPort{Name: "upload", ContainerPort: 9443})
		Expect([]bool{len(egress) > 0, len(ingress) > 0}).To(Equal([]bool{blocked && namespace == "team", blocked && namespace == "system"}))
	},
	Entry("default deny for the sender", "team", "", true),
	Entry("default deny for the receiver", "system", "", true),
	Entry("default deny elsewhere", "other", "", false),
	Entry("for other pods", "team", "podSelector: {matchLabels: {role: web}}", false),
	Entry("an empty rule", "team", "egress: [{}]", false),
	Entry("only DNS", "team", "egress: [{ports: [{port: 53}]}]", true),
	Entry("the port, but UDP", "team", "egress: [{ports: [{port: 9443, protocol: UDP}]}]", true),
	Entry("the port by name", "team", "egress: [{ports: [{port: upload}]}]", false),
	Entry("a range of ports", "team", "egress: [{ports: [{port: 9000, endPort: 9500}]}]", false),
	Entry("pods of its own namespace", "team", "egress: [{to: [{podSelector: {}}]}]", true),
	Entry("the other namespace", "team", "egress: [{to: [{namespaceSelector: {matchLabels: {name: system}}}]}]", false),
	Entry("other pods there", "team", "egress: [{to: [{namespaceSelector: {}, podSelector: {matchLabels: {role: web}}}]}]", true),
	Entry("every address", "team", "egress: [{to: [{ipBlock: {cidr: 0.0.0.0/0}}]}]", false),
	Entry("every address but the cluster's", "team", "egress: [{to: [{ipBlock: {cidr: 0.0.0.0/0, except: [10.0.0.0/8]}}]}]", true),
	Entry("runs from anywhere", "system", "ingress: [{from: [{namespaceSelector: {}, podSelector: {matchLabels: {role: run}}}]}]", false),
)
