package scrape_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/troth-platform/troth/test/bench/internal/scrape"
)

func TestScrape(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "reading metrics")
}

const manager = `# HELP memory_bytes Resident memory.
# TYPE memory_bytes gauge
memory_bytes 1.048576e+08
memory_bytes_max 9
runs{promise="a",result="failed"} 2
runs{promise="a",result="succeeded"} 30
runs{promise="b, \"quoted\" {}",result="succeeded"} 400
unwanted{this line is not even valid
`

var _ = DescribeTable("summing a metric", func(name string, labels []string, want int) {
	metrics, err := scrape.Parse([]byte(manager), "memory_bytes", "runs", "absent")
	Expect(err).NotTo(HaveOccurred())
	Expect(metrics.Sum(name, labels...)).To(BeEquivalentTo(want))
},
	Entry("reads an exponent", "memory_bytes", nil, 100<<20),
	Entry("adds all series", "runs", nil, 432),
	Entry("selects by a label", "runs", []string{"promise", "a"}, 32),
	Entry("selects by all labels", "runs", []string{"promise", "a", "result", "succeeded"}, 30),
	Entry("reads escapes", "runs", []string{"promise", `b, "quoted" {}`}, 400),
	Entry("has none that only starts with a wanted name", "memory_bytes_max", nil, 0),
	Entry("has none that is absent", "absent", nil, 0),
)

var _ = It("refuses a wanted line that is damaged", func() {
	Expect(scrape.Parse([]byte(manager), "unwanted")).Error().To(MatchError(ContainSubstring("reading metrics")))
})

var _ = Describe("calls to the API server", func() {
	create, read := scrape.Call{Resource: "works", Verb: "POST", Code: "201"}, scrape.Call{Resource: "works", Verb: "GET", Code: "200"}
	conflict := scrape.Call{Resource: "works/status", Verb: "PATCH", Code: "409"}

	It("are added up across groups, without heartbeats and plain paths", func() {
		metrics, err := scrape.Parse([]byte(`
apiserver_request_total{code="201",group="a",resource="works",subresource="",verb="POST"} 3
apiserver_request_total{code="201",group="b",resource="works",subresource="",verb="POST"} 4
apiserver_request_total{code="409",group="a",resource="works",subresource="status",verb="PATCH"} 2
apiserver_request_total{code="200",group="c",resource="leases",subresource="",verb="PUT"} 50
apiserver_request_total{code="200",group="",resource="nodes",subresource="status",verb="PATCH"} 60
apiserver_request_total{code="200",group="",resource="",subresource="/readyz",verb="GET"} 70
`), scrape.CallsMetric)
		Expect(err).NotTo(HaveOccurred())
		Expect(metrics.Calls()).To(Equal(scrape.Calls{create: 7, conflict: 2}))
	})

	It("keep dry runs apart, and count them as writes", func() {
		metrics, err := scrape.Parse([]byte(`
apiserver_request_total{code="201",dry_run="",resource="works",verb="POST"} 3
apiserver_request_total{code="201",dry_run="All",resource="works",verb="POST"} 1
`), scrape.CallsMetric)
		Expect(err).NotTo(HaveOccurred())
		Expect(metrics.Calls()).To(And(HaveLen(2), HaveKeyWithValue(create, 3.0)))
		Expect(metrics.Calls().Writes()).To(Equal(4.0))
	})

	It("are counted from an earlier count", func() {
		Expect(scrape.Calls{create: 7, read: 5, conflict: 2}.Since(scrape.Calls{create: 3, read: 5})).To(Equal(scrape.Calls{create: 4, conflict: 2}))
	})

	DescribeTable("are writes", func(calls scrape.Calls, except []string, want int) {
		Expect(calls.Writes(except...)).To(BeEquivalentTo(want))
	},
		Entry("also if refused", scrape.Calls{create: 7, conflict: 2}, nil, 9),
		Entry("unless they read", scrape.Calls{read: 5, {Verb: "LIST"}: 1, {Verb: "WATCH"}: 1}, nil, 0),
		Entry("by any other verb", scrape.Calls{{Verb: "PUT"}: 1, {Verb: "APPLY"}: 2, {Verb: "DELETE"}: 4, {Verb: "DELETECOLLECTION"}: 8}, nil, 15),
		Entry("to a subresource, although its resource is excepted", scrape.Calls{create: 7, conflict: 2}, []string{"works"}, 2),
	)
})
