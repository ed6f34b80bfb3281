package main

import (
	"context"
	"math/rand/v2"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"

	"github.com/troth-platform/troth/pipelines/sdk"
)

func TestPipeline(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Team namespace pipeline")
}

func renderText(spec string) (sdk.Result, error) {
	GinkgoHelper()
	var wanted request
	Expect(yaml.Unmarshal([]byte("metadata: {namespace: shop, name: kube-system}\nspec: "+spec), &wanted)).To(Succeed())
	return render(context.Background(), sdk.Run{}, wanted)
}

var _ = DescribeTable("a request",
	func(spec, pods, environment string, roles map[string][]string) {
		const name = "team-shop--kube-system"
		result, err := renderText(spec)
		Expect(err).NotTo(HaveOccurred())
		Expect(result.Destination).To(Equal(map[string]string{"environment": environment}))
		Expect(result.Status).To(HaveField("Namespace", name))

		documents := strings.Split(string(result.Files["namespace.yaml"]), "\n---\n")
		var space corev1.Namespace
		var limit corev1.ResourceQuota
		var defaults corev1.LimitRange
		for i, into := range []any{&space, &limit, &defaults} {
			Expect(yaml.UnmarshalStrict([]byte(documents[i]), into)).To(Succeed())
		}
		Expect([]string{space.Name, limit.Namespace, defaults.Namespace}).To(HaveEach(name))
		Expect(limit.Spec.Hard.Pods().String()).To(Equal(pods))
		bound := map[string][]string{}
		for _, document := range documents[3:] {
			var binding rbacv1.RoleBinding
			Expect(yaml.UnmarshalStrict([]byte(document), &binding)).To(Succeed())
			Expect(binding.Namespace).To(Equal(name))
			for _, subject := range binding.Subjects {
				bound[binding.RoleRef.Name] = append(bound[binding.RoleRef.Name], subject.Name)
			}
		}
		Expect(bound).To(Equal(roles))
	},
	Entry("with no spec", "null", "20", "dev", map[string][]string{}),
	Entry("with every role", "{size: large, environment: prod, admins: [a], editors: [b, c], viewers: [d]}", "400", "prod",
		map[string][]string{"admin": {"a"}, "edit": {"b", "c"}, "view": {"d"}}),
	Entry("whose group looks like YAML", `{size: medium, viewers: ["x\"}\n---\nkind: é\u2028"]}`, "100", "dev",
		map[string][]string{"view": {"x\"}\n---\nkind: é\u2028"}}),
)

var _ = DescribeTable("a bad request",
	func(spec, message string) { Expect(renderText(spec)).Error().To(MatchError(ContainSubstring(message))) },
	Entry(nil, "{size: huge}", `spec.size is "huge"`),
	Entry(nil, "{environment: qa}", `spec.environment is "qa"`),
	Entry(nil, "{editors: ['system:authenticated']}", "name your own group"),
)

var _ = It("gives every request a valid namespace of its own", func() {
	random := rand.New(rand.NewPCG(1, 2))
	word := func(parts ...string) string {
		text := []string{"a"}
		for range random.IntN(4) {
			text = append(text, parts[random.IntN(len(parts))], "a")
		}
		return strings.Join(text, "")
	}
	long := strings.Repeat("a", 18)
	requests := map[string]string{}
	for range 5000 {
		team, name := word("", "-", "--", "---", long), word("", "-", "--", "---", ".", long)
		made := namespaceName(team, name)
		Expect(validation.IsDNS1123Label(made)).To(BeEmpty())
		Expect(made).To(HavePrefix("team-"))
		Expect(requests[made]).To(BeElementOf("", team+"/"+name))
		requests[made] = team + "/" + name
	}
})
