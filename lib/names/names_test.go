package names_test

import (
	"math/rand/v2"
	"strconv"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/troth-platform/troth/lib/names"
)

var _ = DescribeTable("Kratix's short forms",
	func(got, want string) { Expect(got).To(Equal(want)) },
	Entry("the root group", names.Hash5("."), "5058f"),
	Entry("57 characters stay", names.Trim(strings.Repeat("a", 57)), strings.Repeat("a", 57)),
	Entry("58 become 56", names.Trim(strings.Repeat("a", 58)), strings.Repeat("a", 56)),
	Entry("a cut leaves no trailing punctuation", names.Trim(strings.Repeat("a", 54)+".-bbbb"), strings.Repeat("a", 54)),
	Entry("an agent's namespace is plain where it can be", names.AgentNamespace("worker-1"), "troth-agent-worker-1"),
)

var _ = It("tells apart lists that join to the same text", func() {
	Expect(names.ID("ab", "c")).NotTo(Equal(names.ID("a", "bc")))
})

var _ = It("makes valid and distinct names from any valid one", func() {
	random := rand.New(rand.NewPCG(uint64(GinkgoRandomSeed()), 0))
	namespaces := map[string]string{}
	for range 2000 {
		parts := []string{"a"}
		for range random.IntN(120) {
			parts = append(parts, []string{"a", "-a", ".a"}[random.IntN(3)])
		}
		name := strings.Join(parts, "")
		Expect(validation.IsValidLabelValue(names.Label(name))).To(BeEmpty(), name)
		candidate := names.Candidate(name, name, 0)
		Expect(append(validation.IsDNS1123Subdomain(candidate), validation.IsValidLabelValue(candidate)...)).To(BeEmpty(), name)

		namespace := names.AgentNamespace(name)
		Expect(validation.IsDNS1123Label(namespace)).To(BeEmpty(), name)
		Expect(namespaces[namespace]).To(BeElementOf("", name))
		namespaces[namespace] = name
	}
})

var _ = It("keeps apart the labels of many long names that start alike", func() {
	labels := sets.New[string]()
	for i := range 20000 {
		labels.Insert(names.Label(strings.Repeat("a", 63) + strconv.Itoa(i)))
	}
	Expect(labels.Len()).To(Equal(20000))
})
