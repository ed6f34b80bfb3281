package report_test

import (
	"encoding/json"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/troth-platform/troth/test/bench/internal/report"
	"github.com/troth-platform/troth/test/bench/internal/scrape"
)

func TestReport(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "the report")
}

var _ = DescribeTable("the median", func(samples []float64, want float64) { Expect(report.Median(samples)).To(Equal(want)) },
	Entry("of none", nil, 0.0),
	Entry("of one", []float64{3}, 3.0),
	Entry("of an odd number, with an outlier", []float64{900, 1, 2}, 2.0),
	Entry("of an even number", []float64{4, 1, 9, 2}, 3.0),
)

var _ = DescribeTable("a target of 2", func(value float64, floor *report.Floor, missed int) {
	var result report.Result
	figure := result.Add("time", value, report.Seconds)
	if floor != nil {
		figure.Against(*floor)
	}
	figure.AtMost(2)
	Expect(result.Missed()).To(Equal(missed))
	Expect(json.Marshal(result)).Error().NotTo(HaveOccurred())
},
	Entry("is met by 2", 2.0, nil, 0),
	Entry("is missed by more", 2.01, nil, 1),
	Entry("is met by a large value on a large floor", 20.0, &report.Floor{Value: 10}, 0),
	Entry("is missed by a small value on a small floor", 0.3, &report.Floor{Value: 0.1}, 1),
	Entry("is missed with no floor to divide by", 0.0, &report.Floor{}, 1),
)

var _ = DescribeTable("a value is shown", func(value float64, want string) {
	var result report.Result
	result.Add("figure", value, report.Count)
	Expect(result.Table()).To(HaveSuffix(" " + want + "\n"))
},
	Entry("as zero", 0.0, "0"),
	Entry("whole", 100.0, "100"),
	Entry("with all digits before the point", 123456.7, "123457"),
	Entry("with three digits", 0.012345, "0.0123"),
	Entry("without trailing zeros", 1.5, "1.5"),
	Entry("rounded up", 9.999, "10"),
	Entry("below zero", -2.345, "-2.35"),
)

var _ = Describe("a result", func() {
	var result *report.Result
	BeforeEach(func() {
		result = &report.Result{Scenario: "burst/job", Size: 4}
		result.Time("in Git", 3*time.Second, time.Second, 1500*time.Millisecond).Against(report.Floor{Name: "J", Value: 0.5}).AtMost(2)
		result.Add("commits", 0, report.Count).AtMost(0)
	})

	It("is a table", func() {
		result.Error = "no time"
		Expect("\n" + result.Table()).To(Equal(`
burst/job=4   VALUE   RANGE   FLOOR       RATIO   TARGET
  in Git      1.5 s   1-3     J = 0.5 s   3       2 MISSED
  commits     0                                   0 met
  FAILED: no time
`))
	})

	It("is JSON, with its samples in their order", func() {
		result.SetCalls(scrape.Calls{{Resource: "works", Verb: "POST", Code: "201"}: 4}, 5)
		Expect(json.Marshal(result)).To(MatchJSON(`{"scenario": "burst/job", "size": 4, "items": 5, "figures": [
			{"name": "in Git", "value": 1.5, "unit": "s", "samples": [3, 1, 1.5],
			 "floor": {"name": "J", "value": 0.5}, "ratio": 3, "target": {"atMost": 2, "met": false}},
			{"name": "commits", "value": 0, "target": {"atMost": 0, "met": true}}
		], "calls": [{"resource": "works", "verb": "POST", "code": "201", "count": 4}]}`))
	})

	It("lists writes before reads, and the commonest first", func() {
		result.SetCalls(scrape.Calls{
			{Resource: "works", Verb: "GET", Code: "200"}: 40, {Resource: "works", Verb: "POST", Code: "201"}: 4, {Resource: "works/status", Verb: "PATCH", Code: "409"}: 6,
		}, 4)
		Expect("\n" + result.CallsTable()).To(Equal(`
  RESOURCE       VERB    CODE   CALLS   EACH
  works/status   PATCH   409    6       1.5
  works          POST    201    4       1
  works          GET     200    40      10
`))
	})
})
