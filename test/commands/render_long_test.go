//go:build long

package commands_test

import (
	"regexp"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/troth-platform/troth/controllers/workflow"
)

var _ = Describe("troth render", func() {
	Describe("a composition before containers", func() {
		It("waits for a value that only a worker has, and holds up the pipelines after it", func() {
			d := newDraft(stepOf("make", backedUp), scriptOf("tell", "field configUID > uid"))
			report, files := d.report()
			Expect(report).To(And(HaveField("Outcome", workflow.Waiting), HaveField("Message", ContainSubstring("backup waits for")), HaveField("Unreached", ConsistOf("tell"))))
			Expect(files).To(And(HaveLen(1), HaveKey("make/config.yaml")))

			report, files = d.report("--observed", d.write("worker.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: config, uid: u-17}}"))
			Expect(report.Outcome).To(Equal(workflow.Succeeded))
			Expect(files).To(And(HaveKeyWithValue("make/backup.yaml", ContainSubstring("of: u-17")), HaveKeyWithValue("tell/uid", "u-17\n")))
		})

		It("follows a status field that a later pipeline sets", func() {
			_, files := newDraft(stepOf("make", `{compose: {resources: [{id: config, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: config},
				data: {ticket: "${request.status.?ticket.orValue('none')}"}}}]}}`), scriptOf("file", "echo 'ticket: t-9' > ../metadata/status.yaml")).report()
			Expect(files).To(HaveKeyWithValue("make/config.yaml", ContainSubstring("ticket: t-9")))
		})
	})

	Describe("containers", func() {
		It("get an input with nothing of the moment in it", func() {
			d := newDraft(scriptOf("copy", "cp ../input/object.yaml ."))
			_, first := d.report()
			Expect(first["copy/object.yaml"]).To(And(ContainSubstring("kratix.io/promise-name: thing"), ContainSubstring("uid: "), ContainSubstring("size: small")))
			Expect(regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:]+Z`).FindAllString(first["copy/object.yaml"], -1)).To(HaveEach("2000-01-01T00:00:00Z"))
			_, second := d.report()
			Expect(second).To(Equal(first))
		})

		DescribeTable("end the workflow", func(script string, code int, cause string, flags ...string) {
			d := newDraft(scriptOf("first", "touch kept"), scriptOf("second", "touch withheld; "+script), scriptOf("third", "touch unreached"))
			earlier := d.write("out/"+thingFolder+"third/5058f/earlier", "")
			ended := d.render(append(flags, "--out", d.path("out"))...)
			Expect(ended.Code).To(Equal(code))
			Expect(ended.Err).To(ContainSubstring(cause))
			Expect(d.files("out")).To(And(HaveLen(2), HaveKey(thingFolder+"first/5058f/kept")))
			Expect(earlier).To(BeAnExistingFile())
		},
			Entry("by failing", `printf 'no \033[2Jquota' >&2; exit 3`, 1, `"second" failed: container "script" exited with code 3: no \x1b[2Jquota`),
			Entry("by a bad status", "echo 'troth: {}' > ../metadata/status.yaml", 1, `status.yaml: the key "troth" belongs to the platform`),
			Entry("by suspending it", "echo '{suspend: true, message: approval}' > ../metadata/workflow-control.yaml", 0, "has suspended the workflow: approval"),
			Entry("by taking too long", "echo started; sleep 60", 1, "stopped after 2s", "--timeout=2s"),
		)

		It("show their logs when asked", func() {
			d := newDraft(scriptOf("talk", "echo hello"))
			Expect(d.render().Err).NotTo(ContainSubstring("hello"))
			Expect(d.render("--logs").Err).To(HavePrefix("[talk/script] hello\n"))
		})

		It("get their Secrets from --platform", func() {
			d := newDraft(scriptOf("use", `printf $TOKEN > token`, `"env": [{name: TOKEN, valueFrom: {secretKeyRef: {name: cloud, key: token}}}]`))
			Expect(d.render().Err).To(And(ContainSubstring(`Secret "cloud" was not found`), ContainSubstring("--platform")))
			_, files := d.report("--platform", d.write("platform.yaml", "{apiVersion: v1, kind: Secret, metadata: {name: cloud}, stringData: {token: t0ken}}"))
			Expect(files).To(HaveKeyWithValue("use/token", "t0ken"))
		})

		It("run alone for a deletion, on the status that the request has, and write nothing", func() {
			d := draftWith("workflows: {resource: {configure: [" + scriptOf("make", "exit 1") + "], delete: [" +
				scriptOf("undo", `grep -q deletionTimestamp ../input/object.yaml; touch ignored; echo "message: $KRATIX_WORKFLOW_ACTION $(field ticket)" > ../metadata/status.yaml`) + "]}}")
			d.write("request.yaml", thing("status: {ticket: t-9}"))
			report, files := d.report("--delete", "--out", d.path("out"))
			Expect(report.Status).To(HaveKeyWithValue("message", "delete t-9"), report.Message)
			Expect(files).To(BeEmpty())
			Expect(d.path("out")).NotTo(BeAnExistingFile())
		})

		It("run the Promise's own workflow if there is no request", func() {
			d := draftWith("dependencies: [{apiVersion: v1, kind: Namespace, metadata: {name: things}}]",
				"workflows: {promise: {configure: ["+scriptOf("install", "echo $KRATIX_WORKFLOW_TYPE $KRATIX_OBJECT_KIND > kind")+"]}}")
			for range 2 {
				Expect(run("troth", "render", string(d), "--out", d.path("out")).Out).To(ContainSubstring("message: Promise configured"))
			}
			Expect(d.files("out")).To(Equal(map[string]string{
				"dependencies/thing/5058f/static/thing-dependencies.yaml": "apiVersion: v1\nkind: Namespace\nmetadata:\n  name: things\n",
				"dependencies/thing/install/5058f/kind":                   "promise Promise\n",
			}))
		})
	})
})
