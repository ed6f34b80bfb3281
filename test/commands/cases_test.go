package commands_test

import (
	"encoding/json"
	"encoding/xml"
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/troth-platform/troth/internal/cases"
	"github.com/troth-platform/troth/internal/render"
	"github.com/troth-platform/troth/internal/terminal"
	"github.com/troth-platform/troth/pipelines/container/local/images"
	"github.com/troth-platform/troth/test/samplekit"
)

func (d draft) test(flags ...string) outcome {
	return run(append([]string{"troth", "test", string(d)}, flags...)...)
}

var _ = Describe("troth test", func() {
	var d draft
	BeforeEach(func() { d = newDraft(stepOf("make", sizedConfig)) })

	It("records a snapshot, holds a case to it, and shows what differs", func() {
		d.write("tests/basic/request.yaml", thing("spec: {extra: true}"))
		Expect(d.test()).To(And(HaveField("Code", 1), HaveField("Out", ContainSubstring("expects nothing yet"))))
		Expect(d.test("--update")).To(And(HaveField("Code", 0), HaveField("Out", HavePrefix("updated"))))
		Expect(d.files("tests/basic")).To(And(HaveLen(4), HaveKeyWithValue("expected/make/config.yaml", smallConfig),
			HaveKeyWithValue("expected.yaml", "status:\n  message: Resource requested\n  size: small\n")))
		Expect(d.test()).To(And(HaveField("Code", 0), HaveField("Out", HaveSuffix("1 passed, 0 failed\n"))))
		Expect(d.test("--update").Out).To(HavePrefix("ok"))

		d.write("tests/basic/request.yaml", thing("spec: {size: large}"))
		recorded, ended := d.files("tests"), d.test()
		Expect(ended.Code).To(Equal(1))
		Expect(ended.Out).To(And(ContainSubstring("expected.yaml differs"), ContainSubstring("expected/make/extra.yaml was not rendered"),
			ContainSubstring("      -  size: small\n      +  size: large\n       kind: ConfigMap"), ContainSubstring("--update")))
		Expect(d.files("tests")).To(Equal(recorded))

		Expect(d.test("--update").Code).To(BeZero())
		Expect(d.files("tests/basic")).NotTo(HaveKey("expected/make/extra.yaml"))
		Expect(os.RemoveAll(d.path("tests/basic/expected"))).To(Succeed())
		Expect(d.test().Out).To(ContainSubstring("expected/make/config.yaml is not there, and was rendered"))
	})

	It("names line ends as the difference", func() {
		d.write("tests/basic/request.yaml", thing(""))
		d.write("tests/basic/expected/make/config.yaml", strings.ReplaceAll(smallConfig, "\n", "\r\n"))
		Expect(d.test()).To(And(HaveField("Code", 1), HaveField("Out", ContainSubstring("only in its line ends"))))
	})

	DescribeTable("judges a case.yaml, whatever --update says", func(settings, spec, problem string) {
		d.write("tests/one/case.yaml", settings)
		d.write("tests/one/request.yaml", thing("spec: "+spec))
		for _, ended := range []outcome{d.test(), d.test("--update")} {
			if problem == "" {
				Expect(ended.Code).To(BeZero(), ended.Out)
				continue
			}
			Expect(ended).To(And(HaveField("Code", 1), HaveField("Out", ContainSubstring(problem))))
			Expect(d.files("tests/one")).To(HaveLen(2))
		}
	},
		Entry("some of the status", "expect: {status: {size: large, other: null}}", "{size: large}", ""),
		Entry("another status", "expect: {status: {size: small}}", "{size: large}", `status.size is "large", and should be "small"`),
		Entry("a field that should be absent", "expect: {status: {size: null}}", "{}", "should be absent"),
		Entry("a map that is absent", "expect: {status: {db: {host: a}}}", "{}", `status.db is absent`),
		Entry("the files", "expect: {files: [make/config.yaml]}", "{}", ""),
		Entry("a further file", "expect: {files: [make/config.yaml]}", "{extra: true}", "make/extra.yaml is rendered, and is not in expect.files"),
		Entry("no files", "expect: {files: []}", "{}", "make/config.yaml is rendered"),
		Entry("a missing file", "expect: {files: [make/config.yaml, make/extra.yaml]}", "{}", "make/extra.yaml, which is not rendered"),
		Entry("a refusal", "expect: {failure: spec.size}", "{size: huge}", ""),
		Entry("another refusal", "expect: {failure: tests/one}", "{size: huge}", `should fail with "tests/one", and its outcome is Failed`),
		Entry("a refusal that is not expected", "expect: {status: {size: huge}}", "{size: huge}", "The request is refused: request.yaml:4"),
		Entry("a failure that does not come", "expect: {failure: size}", "{}", "and it succeeded"),
		Entry("a wait that does not come", "expect: {waiting: size}", "{}", "should wait"),
		Entry("a request elsewhere", "{request: ../../request.yaml, expect: {status: {size: small}}}", "{size: large}", ""),
		Entry("a request that is missing", "{request: none.yaml, expect: {failure: none.yaml}}", "{}", "cannot be read"),
		Entry("the Promise's workflow", "{workflow: promise, expect: {files: []}}", "{}", ""),
		Entry("the delete workflow", "{delete: true, expect: {files: []}}", "{}", ""),
		Entry("a typo", "expect: {stauts: {size: small}}", "{}", "did you mean expect.status?"),
		Entry("a wrong type", "expect: {failure: true}", "{}", "expect.failure must not be a bool"),
		Entry("nothing to check", "snapshot: false", "{}", "nothing is checked"),
	)

	It("fails a case that waits, until its worker is described", func() {
		d = newDraft(stepOf("make", backedUp))
		d.write("tests/one/request.yaml", thing(""))
		Expect(d.test("--update")).To(And(HaveField("Code", 1), HaveField("Out", ContainSubstring("observed.yaml"))))
		d.write("tests/one/observed.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: config, uid: u-17}}")
		Expect(d.test("--update").Code).To(BeZero())
		Expect(d.files("tests/one")).To(HaveKeyWithValue("expected/make/backup.yaml", ContainSubstring("u-17")))
	})

	DescribeTable("fails a case with a file that would not be read", func(name, meant string, others ...string) {
		for _, file := range append(others, name) {
			d.write("tests/near/"+file, thing(""))
		}
		Expect(d.test("--update")).To(And(HaveField("Code", 1), HaveField("Out", ContainSubstring(name+" would not be read; rename it to "+meant))))
	},
		Entry(nil, "request.yml", "request.yaml"),
		Entry(nil, "request.json", "request.yaml"),
		Entry(nil, "case.yml", "case.yaml"),
		Entry(nil, "observed.yml", "observed.yaml", "request.yaml"),
	)

	It("reads a request of any name that its case gives", func() {
		d.write("tests/named/request.yml", thing(""))
		d.write("tests/named/case.yaml", "{request: ./request.yml, expect: {status: {size: small}}}")
		Expect(d.test()).To(HaveField("Code", 0))
	})

	Describe("with several cases", func() {
		BeforeEach(func() {
			d.write("tests/bad/case.yaml", "{request: ../../request.yaml, expect: {status: {size: <large>}}}")
			d.write("tests/good/case.yaml", "{request: ../../request.yaml, expect: {status: {size: small}}}")
			d.write("tests/unit/test_pipeline.py", "")
		})

		It("writes JUnit and JSON", func() {
			ended := d.test("--junit", d.path("reports/junit.xml"), "-o", "json")
			var report cases.Report
			Expect(json.Unmarshal([]byte(ended.Out), &report)).To(Succeed())
			Expect(report).To(And(HaveField("Passed", 1), HaveField("Failed", 1)))
			Expect(ended.Code).To(Equal(1))

			var junit struct {
				Tests    int `xml:"tests,attr"`
				Failures int `xml:"failures,attr"`
				Cases    []struct {
					Name    string `xml:"name,attr"`
					Failure string `xml:"failure"`
				} `xml:"testsuite>testcase"`
			}
			Expect(xml.Unmarshal([]byte(d.files("reports")["junit.xml"]), &junit)).To(Succeed())
			Expect(junit).To(And(HaveField("Tests", 2), HaveField("Failures", 1), HaveField("Cases", HaveExactElements(
				And(HaveField("Name", "bad"), HaveField("Failure", ContainSubstring(`"<large>"`))),
				And(HaveField("Name", "good"), HaveField("Failure", "")),
			))))
		})

		It("runs those that are chosen, and fails if that is none", func() {
			Expect(d.test("--run", "^go").Out).To(HaveSuffix("1 passed, 0 failed\n"))
			Expect(run("troth", "test", d.path("tests/good")).Out).To(HaveSuffix("1 passed, 0 failed\n"))
			for _, all := range []string{"tests", "promise.yaml"} {
				Expect(run("troth", "test", d.path(all)).Out).To(HaveSuffix("1 passed, 1 failed\n"))
			}
			Expect(d.test("--run", "none")).To(And(HaveField("Code", 1), HaveField("Err", ContainSubstring("no case's name matches"))))
			Expect(newDraft().test()).To(And(HaveField("Code", 1), HaveField("Err", ContainSubstring("has no cases"))))
		})

		It("fails them all if the Promise is invalid", func() {
			d.write("tests/bad/case.yaml", "{request: ../../request.yaml, expect: {failure: workflos}}")
			d.write("promise.yaml", draftPromise+"  workflos: {}\n")
			Expect(d.test().Out).To(And(ContainSubstring("promise.yaml:"), HaveSuffix("0 passed, 2 failed\n")))
		})
	})

	It("passes the cases that every sample has", func(ctx SpecContext) {
		needContainers()
		store, err := images.Open(GinkgoT().TempDir())
		Expect(err).NotTo(HaveOccurred())
		samplekit.LoadImages(ctx, store)
		runner := cases.Runner{Machine: &render.Machine{Images: store}, Done: func(result cases.Result) { result.Draw(terminal.Open(GinkgoWriter)) }}
		Expect(runner.Machine.Hooks.Set("switch=" + samplekit.StartHook(ctx))).To(Succeed())
		Expect(samplekit.Names()).NotTo(BeEmpty())
		for _, sample := range samplekit.Names() {
			suites, err := cases.Find(filepath.Join(samplekit.Dir(), sample))
			Expect(err).NotTo(HaveOccurred())
			Expect(runner.Run(ctx, suites)).To(HaveField("Failed", 0), sample)
		}
	})
})
