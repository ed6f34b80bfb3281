package offline_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/troth-platform/troth/internal/offline"
	"github.com/troth-platform/troth/lib/manifest"
)

var junk = []any{nil, "", "text", int64(-1), 0.5, true, []any{}, []any{nil}, []any{"text"}, map[string]any{}, map[string]any{"": nil}, map[string]any{"type": "array"}}

// setters has a function for each value below this one, which replaces it.
func setters(value any) (all []func(any)) {
	switch value := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			all = append(append(all, func(with any) { value[key] = with }), setters(value[key])...)
		}
	case []any:
		for i := range value {
			all = append(append(all, func(with any) { value[i] = with }), setters(value[i])...)
		}
	}
	return all
}

var _ = It("gives each problem of a damaged file a line and a field", func() {
	random := rand.New(rand.NewPCG(uint64(GinkgoRandomSeed()), 0))
	objects := []*offline.Document{document(promise), document(request + "spec: {labels: {a: b}, users: [{name: a}], backup: {keep: 1}}")}
	refused := 0
	for range 12 {
		var file strings.Builder
		for _, object := range objects {
			damaged := object.DeepCopy().Object
			places := setters(damaged)
			places[random.IntN(len(places))](runtime.DeepCopyJSONValue(junk[random.IntN(len(junk))]))
			text, err := manifest.MarshalSorted(damaged)
			Expect(err).NotTo(HaveOccurred())
			fmt.Fprintf(&file, "---\n%s", text)
		}
		report := validate(file.String(), offline.Stdin)
		Expect(report.Problems).NotTo(ContainElement(Or(HaveField("Line", 0), HaveField("Field", ""))), file.String())
		if !report.Valid {
			refused++
		}
	}
	Expect(refused).To(BeNumerically(">", 2))
})

var _ = It("lists only so many problems of one object, and never hides an error", func(ctx SpecContext) {
	var keys strings.Builder
	for i := range 1500 {
		fmt.Fprintf(&keys, "    key%d: 1\n", i)
	}
	accepted, problems := offline.AdmitPromise(ctx, document(edited("  api:\n", "  api:\n"+keys.String(), image, "imgae: x")))
	Expect(accepted).To(BeNil())
	Expect(len(problems.Warnings())).To(Equal(1000)) //nolint:ginkgolinter // A failure would print them all.
	Expect(problems.Errors()).To(ContainElement(HaveField("Message", "has more than the 1000 problems that are listed")))
})
