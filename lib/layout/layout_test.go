package layout_test

import (
	"bytes"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/layout"
	"github.com/troth-platform/troth/lib/names"
)

var _ = DescribeTable("a Destination's root",
	func(store, destination, want string) { Expect(layout.Root(store, destination)).To(Equal(want)) },
	Entry(nil, "s", "d", "s/d"),
	Entry(nil, "/s/", "./d//e/", "s/d/e"),
	Entry(nil, "", "/", ""),
	Entry(nil, "s", ".", "s"),
)

var _ = DescribeTable("the id of an index's path",
	func(name, want string) {
		id, found := layout.IndexID(name)
		Expect(id).To(Equal(want))
		Expect(found).To(Equal(want != ""))
	},
	Entry(nil, layout.IndexPath("abcd"), "abcd"),
	Entry(nil, layout.IndexPath("ab"), "ab"),
	Entry(nil, ".troth/ab/cdef", ""),
	Entry(nil, ".troth/ab/abcd/x", ""),
	Entry(nil, ".troth/a/abcd", ""),
	Entry(nil, "ab/abcd", ""),
)

func placement(request, pipeline, id string) *api.WorkPlacement {
	return &api.WorkPlacement{
		ObjectMeta: metav1.ObjectMeta{Namespace: "n", Labels: map[string]string{api.PipelineNameLabel: pipeline}},
		Spec:       api.WorkPlacementSpec{PromiseName: "p", ResourceName: request, ID: id},
	}
}

var _ = DescribeTable("a placement's folder",
	func(placement *api.WorkPlacement, want string) {
		Expect(layout.PlacementDir(placement)).To(Equal(want))
	},
	Entry("static dependencies", placement("", "", names.MD5(".")), "dependencies/p/5058f"),
	Entry("a Promise pipeline", placement("", "c", names.MD5(".")), "dependencies/p/c/5058f"),
	Entry("a resource pipeline", placement("r", "c", names.MD5(".")), "resources/n/p/r/c/5058f"),
	Entry("a group with no id, which must not own its Promise's whole folder", placement("", "", ""), "dependencies/p/d41d8"),
)

var _ = It("refuses a name that would reach another folder", func() {
	for _, request := range []string{"..", ".", "a/b"} {
		Expect(layout.PlacementDir(placement(request, "c", "12345"))).Error().To(MatchError(ContainSubstring(request)))
	}
})

var _ = Describe("an index", func() {
	index := layout.NewIndex("abcd", "n/w", layout.OrderResource, map[string][]byte{"a.yaml": []byte("a")})

	It("keeps its released form", func() {
		Expect(layout.IndexPath(index.ID)).To(Equal(".troth/ab/abcd"))
		Expect(index.Encode()).To(MatchJSON(`{"version": 1, "id": "abcd", "placement": "n/w", "digest": "2325ea02634fd1127f60", "order": 1,
			"files": [{"path": "a.yaml", "sha256": "ca978112ca1bbdcafac231b39a23dc4da786eff8147c4e72b9807785afee48bb"}]}`))
		Expect(layout.ParseIndex(index.Encode())).To(Equal(index))
	})

	It("tells a tombstone from a placement with no files, and from a later namesake's", func() {
		Expect(layout.NewTombstone("abcd", "n/w", 1, "").Digest).NotTo(BeElementOf(
			layout.NewIndex("abcd", "n/w", 1, nil).Digest, layout.NewTombstone("abcd", "n/w", 1, "later").Digest))
	})

	It("takes another format and digest only when it asks something", func() {
		Expect(index.Asking(layout.Questions{Recipient: "key"})).To(Equal(index))

		nodes := []api.Observation{{ID: "nodes", APIVersion: "v1", Kind: "Node"}}
		asking := index.Asking(layout.Questions{Observations: nodes})
		Expect(asking.Version).To(Equal(2))
		Expect(asking.Digest).NotTo(BeElementOf(index.Digest, index.Asking(layout.Questions{Observations: nodes, Recipient: "key"}).Digest))
		Expect(layout.ParseIndex(asking.Encode())).To(Equal(asking))
		Expect(layout.ParseIndex(bytes.Replace(asking.Encode(), []byte("Node"), []byte("Secret"), 1))).Error().To(MatchError(ContainSubstring("digest")))
	})

	It("is refused when it was edited, or is of a later format", func() {
		edit := func(from, to string) []byte { return bytes.Replace(index.Encode(), []byte(from), []byte(to), 1) }
		Expect(layout.ParseIndex(edit(`"order"`, `"removed": true, "order"`))).Error().To(MatchError(ContainSubstring("digest")))
		Expect(layout.ParseIndex(edit(`"version": 1`, `"version": 4`))).Error().To(MatchError(ContainSubstring("upgrade the agent")))
		Expect(layout.ParseIndex([]byte(`{"files": "elsewhere", "version": 4}`))).Error().To(MatchError(layout.ErrLaterFormat))
		Expect(layout.ParseIndex([]byte(`{}`))).Error().To(MatchError(ContainSubstring("not a placement index")))
	})
})
