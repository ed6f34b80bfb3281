package workload_test

import (
	"context"
	"fmt"
	"math/rand/v2"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	troth "github.com/troth-platform/troth/api/troth/v1alpha1"
	"github.com/troth-platform/troth/lib/workload"
)

// chunksOf reads the Chunks that a Packer made.
type chunksOf struct {
	client.Reader
	packer *workload.Packer
}

func (c chunksOf) Get(_ context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	for _, chunk := range c.packer.Chunks {
		if chunk.Name == key.Name {
			*into.(*troth.Chunk) = chunk
			return nil
		}
	}
	return fmt.Errorf("no Chunk %s", key)
}

var _ = It("reads what Kratix wrote", func(ctx SpecContext) {
	group := &api.WorkloadGroup{Workloads: []api.Workload{{Filepath: "rules/probe.yaml", Content: "H4sIAAAAAAAA/yooyk9KtVLIL0pJLSrWKyxNLU0t1svMK0ktykvM4QIEAAD//y8wSnUeAAAA"}}}
	Expect(workload.Unpack(ctx, nil, "n", group)).To(Equal(map[string][]byte{"rules/probe.yaml": []byte("probe: orders.queues.internal\n")}))
})

var _ = It("names the file whose content is not encoded", func(ctx SpecContext) {
	group := &api.WorkloadGroup{Workloads: []api.Workload{{Filepath: "a.yaml", Content: "kind: Plain"}}}
	Expect(workload.Unpack(ctx, nil, "n", group)).Error().To(MatchError(ContainSubstring(`"a.yaml"`)))
})

var _ = It("lists files as a directory walk does", func() {
	var group api.WorkloadGroup
	Expect((&workload.Packer{}).Pack(&group, map[string][]byte{"a.yaml": nil, "a/x.yaml": nil})).To(Succeed())
	Expect(group.Workloads).To(HaveExactElements(HaveField("Filepath", "a/x.yaml"), HaveField("Filepath", "a.yaml")))
})

var _ = It("gives back any groups whole, within the limit on one Work, and notices a lost Chunk", func(ctx SpecContext) {
	source := rand.NewChaCha8([32]byte{byte(GinkgoRandomSeed())})
	packer, inline := &workload.Packer{}, 0
	var group api.WorkloadGroup
	for _, size := range []int{0, 100_000, 100_000, 10, 1_000_000} {
		files := map[string][]byte{"a": make([]byte, size), "b/c": make([]byte, size)}
		for _, content := range files {
			_, _ = source.Read(content)
		}
		group = api.WorkloadGroup{}
		Expect(packer.Pack(&group, files)).To(Succeed())
		Expect(workload.Unpack(ctx, chunksOf{packer: packer}, "n", &group)).To(Equal(files))
		for _, file := range group.Workloads {
			inline += len(file.Content)
		}

		var again api.WorkloadGroup
		if Expect((&workload.Packer{}).Pack(&again, files)).To(Succeed()); len(again.Chunks) == len(group.Chunks) {
			Expect(workload.Fingerprint(&again)).To(Equal(workload.Fingerprint(&group)))
		}
	}
	Expect(inline).To(BeNumerically("<=", workload.InlineBytes))
	Expect(group.Chunks).To(HaveLen(3))
	group.Chunks = group.Chunks[:2]
	Expect(workload.Unpack(ctx, chunksOf{packer: packer}, "n", &group)).Error().To(HaveOccurred())
})
