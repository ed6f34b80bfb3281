package agent

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/util/workqueue"

	troth "github.com/troth-platform/troth/api/troth/v1alpha1"
	"github.com/troth-platform/troth/lib/layout"
)

var _ = Describe("the ratchet", func() {
	var (
		folder string
		r      *ratchet
	)
	restart := func() {
		reports := newReporter(nil, "", nil)
		reports.queue = workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[string]())
		DeferCleanup(reports.queue.ShutDown)
		r = newRatchet(Options{}, folderVault(folder), reports)
	}
	at := func(serial int64) map[string]*placement {
		return map[string]*placement{"aa": {index: layout.Index{ID: "aa", Serial: serial, Removed: layout.OfTombstone(serial)}}}
	}
	pull := func(serial int64) *placement {
		GinkgoHelper()
		admitted, err := r.admit(context.Background(), at(serial))
		Expect(err).NotTo(HaveOccurred())
		return admitted["aa"]
	}
	BeforeEach(func() {
		folder = GinkgoT().TempDir()
		restart()
	})

	DescribeTable("gives the index to act on", func(first, second, want int) {
		pull(int64(first))
		Expect(pull(int64(second)).index).To(And(HaveField("Serial", int64(want)), HaveField("Removed", want%2 == 1)))
	},
		Entry("a later one", 10, 12, 12),
		Entry("the same", 10, 10, 10),
		Entry("a tombstone", 10, 11, 11),
		Entry("a namesake after it", 11, 12, 12),
		Entry("one from a manager that gives no serials", 10, 0, 0),
		Entry("not an older one", 12, 10, 12),
		Entry("not an earlier namesake's tombstone", 12, 11, 12),
		Entry("not one that has been removed", 11, 10, 11),
	)

	It("passes over an older index after a restart, and tells the platform what it would take", func() {
		pull(12)
		restart()
		Expect(pull(10)).To(BeNil())
		Expect(r.reports.wanted["aa"]).To(And(HaveField("State", troth.ReportProgressing), HaveField("Serial", int64(12))))
	})

	It("remembers a removal after its tombstone has gone", func(ctx SpecContext) {
		pull(11)
		Expect(r.admit(ctx, nil)).To(BeEmpty())
		restart()
		Expect(pull(10).index.Removed).To(BeTrue())
	})

	It("admits nothing whose serial it cannot save", func(ctx SpecContext) {
		pull(10)
		Expect(os.RemoveAll(filepath.Join(folder, r.name))).To(Succeed())
		Expect(os.WriteFile(filepath.Join(folder, r.name), nil, 0o600)).To(Succeed())
		Expect(r.admit(ctx, at(12))).Error().To(MatchError(ContainSubstring(r.name)))
	})

	DescribeTable("starts afresh from a damaged record", func(ctx SpecContext, content string) {
		Expect(r.vault.save(ctx, r.name, serialsKey, []byte(content))).To(Succeed())
		Expect(pull(10)).NotTo(BeNil())
	}, Entry(nil, "null"), Entry(nil, `{"aa": 12, "bb": "x"}`))

	It("saves little for one placement of many, and has every serial after a restart", func(ctx SpecContext) {
		pulled := map[string]*placement{}
		raise := func(i int, serial int64) { pulled[fmt.Sprint("app-", i)] = at(serial)["aa"] }
		record := func() ([]byte, error) { return os.ReadFile(filepath.Join(folder, r.name, serialsKey)) }
		for i := range 1000 {
			raise(i, 2)
		}
		Expect(r.admit(ctx, pulled)).To(HaveLen(1000))
		rewrites := 0
		for i := range maxRecentSerials + 10 {
			before, err := record()
			Expect(err).NotTo(HaveOccurred())
			raise(i, 4)
			Expect(r.admit(ctx, pulled)).To(HaveLen(1000))
			if after, _ := record(); !bytes.Equal(before, after) {
				rewrites++
			}
			if i%25 == 0 {
				restart()
			}
		}
		Expect(rewrites).To(Equal(1))

		restart()
		for i := range 1000 {
			raise(i, 2)
		}
		Expect(r.admit(ctx, pulled)).To(HaveLen(1000 - maxRecentSerials - 10))
	})

	It("forgets the oldest of the placements that have gone, and none that is there", func() {
		serials := map[string]int64{"aa": 2}
		for i := range maxPastSerials + 1 {
			serials[fmt.Sprint("gone-", i)] = int64(11 + 2*i)
		}
		trimSerials(serials, at(2))
		Expect(serials).To(And(HaveLen(maxPastSerials+1), HaveKey("aa"), Not(HaveKey("gone-0"))))
	})
})
