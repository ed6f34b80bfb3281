package commands_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/troth-platform/troth/controllers/workflow"
	"github.com/troth-platform/troth/internal/render"
)

const (
	sizedConfig = `
compose:
  resources:
  - id: config
    template: {apiVersion: v1, kind: ConfigMap, metadata: {name: config}, data: {size: "${request.spec.size}"}}
  - id: extra
    includeWhen: ["${request.spec.extra}"]
    template: {apiVersion: v1, kind: ConfigMap, metadata: {name: extra}}
  status: {size: "${request.spec.size}"}`

	backedUp = `
compose:
  resources:
  - id: config
    template: {apiVersion: v1, kind: ConfigMap, metadata: {name: config}}
  - id: backup
    template: {apiVersion: v1, kind: ConfigMap, metadata: {name: backup}, data: {of: "${config.metadata.uid}"}}
  status: {configUID: "${config.metadata.uid}"}`

	smallConfig = "apiVersion: v1\ndata:\n  size: small\nkind: ConfigMap\nmetadata:\n  name: config\n  namespace: default\n"
)

var _ = Describe("troth render", func() {
	Describe("a request", func() {
		var d draft
		BeforeEach(func() { d = newDraft(stepOf("make", sizedConfig)) })

		It("gets its defaults, and its files go to standard output", func() {
			ended := d.render()
			Expect(ended.Code).To(BeZero())
			Expect(ended.Out).To(Equal("---\n# Source: " + thingFolder + "make/5058f/config.yaml\n" + smallConfig))
			Expect(ended.Err).To(And(ContainSubstring("Succeeded"), ContainSubstring("  size: small\n")))
		})

		DescribeTable("is read as people save it", func(text string) {
			ended := runReading(text, "troth", "render", d.path("promise.yaml"), "-")
			Expect(ended.Out).To(ContainSubstring("size: large"), ended.Err)
		},
			Entry("with CRLF and a BOM", "\ufeff"+strings.ReplaceAll(thing("spec:\n  size: large\n"), "\n", "\r\n")),
			Entry("among comments and empty documents", "# mine\n---\n---\n"+thing("spec: {size: large} # for now\n---\n")),
			Entry("with anchors", "apiVersion: example.com/v1\nkind: Thing\nmetadata: {name: &size large}\nspec: {size: *size}\n"),
			Entry("as JSON with tabs", "{\n\t\"apiVersion\": \"example.com/v1\", \"kind\": \"Thing\",\n\t\"metadata\": {\"name\": \"one\"}, \"spec\": {\"size\": \"large\"}\n}"),
			Entry("beside its namespace", "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}\n---\n"+thing("spec: {size: large}")),
		)

		It("may share standard input with its Promise, and with other requests", func() {
			both := d.files(".")["promise.yaml"] + "---\n" + thing("") + "---\n" + strings.Replace(thing(""), "one", "two", 1)
			ended := runReading(both, "troth", "render", "-", "-", "-n", "shop", "--out", d.path("out"))
			Expect(ended.Code).To(BeZero(), ended.Err)
			Expect(d.files("out")).To(And(HaveLen(2), HaveKey("resources/shop/thing/one/make/5058f/config.yaml"), HaveKey("resources/shop/thing/two/make/5058f/config.yaml")))
		})

		DescribeTable("is refused before anything is written", func(text, cause string) {
			d.write("request.yaml", text)
			ended := d.render("--out", d.path("out"), "-n", "default")
			Expect(ended.Code).To(Equal(1))
			Expect(ended.Err).To(ContainSubstring(cause))
			Expect(d.path("out")).NotTo(BeAnExistingFile())
		},
			Entry("for a value", thing("spec:\n  size: huge"), "request.yaml:5: Thing one: spec.size"),
			Entry("for a typo", thing("spec: {sise: large}"), "size"),
			Entry("for another kind", strings.Replace(thing(""), "Thing", "Thng", 1), "must be Thing"),
			Entry("for another namespace", strings.Replace(thing(""), "one", "one, namespace: shop", 1), "is in the namespace shop"),
			Entry("for being none", "# nothing\n", "holds no request"),
		)

		It("says so if the arguments are swapped", func() {
			Expect(run("troth", "render", d.path("request.yaml"), d.path("promise.yaml")).Err).To(ContainSubstring("holds no Promise"))
		})

		It("replaces its own earlier files in --out, and no others", func() {
			d.write("request.yaml", thing("spec: {extra: true}"))
			Expect(d.render("--out", d.path("out")).Code).To(BeZero())
			others := map[string]string{
				"notes.txt": "mine", "config.yaml": "mine", thingFolder + "notes.txt": "mine", thingFolder + "make/mine/notes.txt": "mine",
				"resources/default/thing/two/make/5058f/config.yaml": "another request's",
			}
			for name, content := range others {
				d.write("out/"+name, content)
			}
			d.write("out/"+thingFolder+"renamed/5058f/config.yaml", "an earlier pipeline's")
			Expect(d.files("out")).To(HaveKey(thingFolder + "make/5058f/extra.yaml"))

			d.write("request.yaml", thing(""))
			Expect(d.render("--out", d.path("out")).Code).To(BeZero())
			others[thingFolder+"make/5058f/config.yaml"] = smallConfig
			Expect(d.files("out")).To(Equal(others))
		})

		It("is converted from another version before its pipelines read it", func() {
			d = draftWith(`conversions: [{from: v0, to: v1, set: {spec: {size: "${request.spec.plan}"}}}, {from: v1, to: v0, set: {spec: {plan: "${request.spec.size}"}}}]`,
				"workflows: {resource: {configure: ["+stepOf("make", sizedConfig)+"]}}")
			d.write("promise.yaml", strings.Replace(d.files(".")["promise.yaml"], "      versions:\n", `      versions:
      - {name: v0, served: true, storage: false, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {plan: {type: string, default: large}}}}}}}
`, 1))
			d.write("request.yaml", strings.Replace(thing("spec: {}"), "v1", "v0", 1))
			_, files := d.report()
			Expect(files).To(Equal(map[string]string{"make/config.yaml": strings.Replace(smallConfig, "small", "large", 1)}))
		})

		DescribeTable("has a folder apart from its namesake's", func(config, first, second string) {
			d = draftWith("workflows: {config: " + config + ", resource: {configure: [" + stepOf("make", sizedConfig) + "]}}")
			in := func(namespace string) string {
				return strings.Replace(thing("---\n"), "one", "one, namespace: "+namespace, 1)
			}
			d.write("request.yaml", in("a")+in("b"))
			Expect(d.render("--out", d.path("out"))).To(HaveField("Code", 0))
			Expect(d.files("out/resources")).To(And(HaveLen(2),
				HaveKeyWithValue(first+"/make/5058f/config.yaml", HaveSuffix("namespace: a\n")), HaveKeyWithValue(second+"/make/5058f/config.yaml", HaveSuffix("namespace: b\n"))))
		},
			Entry("in its own namespace", "{}", "a/thing/one", "b/thing/one"),
			Entry("in a shared one", "{pipelineNamespace: shared}", "shared/thing/one", "shared/thing/one-92eb5"),
		)

		It("follows no link out of --out", func() {
			d.write("elsewhere/default/thing/one/make/5058f/precious", "mine")
			Expect(os.Mkdir(d.path("out"), 0o755)).To(Succeed())
			Expect(os.Symlink(d.path("elsewhere"), d.path("out/resources"))).To(Succeed())
			Expect(d.render("--out", d.path("out")).Code).To(Equal(1))
			Expect(d.files("elsewhere")).To(Equal(map[string]string{"default/thing/one/make/5058f/precious": "mine"}))
		})
	})

	Describe("a composition", func() {
		It("has workloads available, unless their observed status says otherwise", func() {
			d := newDraft(stepOf("make", `
compose:
  resources:
  - id: web
    template: {apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 3}}
  - id: after
    template: {apiVersion: v1, kind: ConfigMap, metadata: {name: after}, data: {pods: "${string(web.status.readyReplicas)}"}}`))
			_, files := d.report()
			Expect(files).To(HaveKeyWithValue("make/after.yaml", ContainSubstring(`pods: "3"`)))
			report, files := d.report("--observed", d.write("worker.yaml", "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, status: {readyReplicas: 1}}"))
			Expect(report.Message).To(ContainSubstring("Deployment default/web is not healthy"))
			Expect(files).NotTo(HaveKey("make/after.yaml"))
		})

		It("reads the Promise's dependencies and observed objects, and names only the keys of its connection details", func() {
			d := draftWith("dependencies: [{apiVersion: v1, kind: ConfigMap, metadata: {name: site, namespace: kube-public}, data: {region: north}}]",
				"workflows: {resource: {configure: ["+stepOf("make", `
compose:
  resources:
  - {id: site, externalRef: {apiVersion: v1, kind: ConfigMap, metadata: {name: site, namespace: kube-public}}}
  - {id: peers, externalRef: {apiVersion: v1, kind: Service, metadata: {selector: {matchLabels: {team: a}}}}}
  - {id: login, template: {apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: hunter2}}}
  status: {region: "${site.data.region}", peers: "${peers.map(p, p.metadata.name)}"}
  connectionDetails: {data: {password: "${string(base64.decode(login.data.password))}"}}`)+"]}}")
			worker := d.write("worker.yaml", `
{apiVersion: v1, kind: Service, metadata: {name: ours, labels: {team: a}}}
---
{apiVersion: v1, kind: Service, metadata: {name: theirs, labels: {team: b}}}
---
{apiVersion: v1, kind: Service, metadata: {name: far, namespace: other, labels: {team: a}}}`)
			report, _ := d.report("--observed", worker)
			Expect(report.Status).To(And(HaveKeyWithValue("region", "north"), HaveKeyWithValue("peers", ConsistOf("ours"))))
			Expect(report.Pipelines[0].ConnectionSecret).To(Equal(&render.Connection{Name: "one-connection", Keys: []string{"password"}}))

			ended := d.render("--observed", worker, "--out", d.path("out"))
			Expect(ended.Out + ended.Err).NotTo(ContainSubstring("hunter2"))
			Expect(os.Stat(d.path("out/" + thingFolder + "make/5058f/login.yaml"))).To(HaveField("Mode()", BeEquivalentTo(0o600)))
		})
	})

	Describe("containers", func() {
		It("run in order, with the status so far, and their groups get their selectors", func() {
			d := draftWith("destinationSelectors: [{matchLabels: {tier: gold}}]", "workflows: {resource: {configure: ["+
				scriptOf("first", `mkdir edge; echo a > edge/a.txt; printf '\377' > blob; printf 'ticket: t-9\nconditions: [{type: Filed, status: "True"}]' > ../metadata/status.yaml
					echo '[{directory: edge, matchLabels: {zone: edge}}, {matchLabels: {tier: tin, size: '$(field size)'}}]' > ../metadata/destination-selectors.yaml`)+", "+
				scriptOf("second", `echo "$(field ticket) ${KRATIX_DRY_RUN-unset}" > seen`)+"]}}")
			ended := d.render("--out", d.path("out"))
			Expect(ended.Out).To(And(ContainSubstring("first, for Destinations with zone=edge:"), ContainSubstring("first, for Destinations with size=small,tier=gold:"),
				HaveSuffix("Status:\n  conditions:\n  - message: \"\"\n    reason: \"\"\n    status: \"True\"\n    type: Filed\n  message: Resource requested\n  ticket: t-9\n")), ended.Err)
			Expect(d.files("out")).To(Equal(map[string]string{
				thingFolder + "first/09039/edge/a.txt": "a\n", thingFolder + "first/5058f/blob": "\xff", thingFolder + "second/5058f/seen": "t-9 unset\n",
			}))
			Expect(d.render("-o", "yaml").Out).To(ContainSubstring("base64: /w=="))
		})
	})

	Describe("a hook", func() {
		var calls atomic.Int64
		// serve answers with what reply makes of the path and of the number of children.
		serve := func(reply func(path string, children int) string) string {
			calls.Store(0)
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				defer GinkgoRecover()
				var seen struct{ Children map[string]map[string]any }
				Expect(json.NewDecoder(r.Body).Decode(&seen)).To(Succeed())
				calls.Add(1)
				_, _ = fmt.Fprint(w, reply(r.URL.Path, len(seen.Children["ConfigMap.v1"])))
			}))
			DeferCleanup(server.Close)
			return server.URL
		}
		hooked := func(server string) draft {
			return newDraft(stepOf("ask", fmt.Sprintf(`{webhook: {sync: {url: "%[1]s/sync"}, finalize: {url: "%[1]s/finalize"}, childResources: [{apiVersion: v1, resource: configmaps}]}}`, server)))
		}
		children := func(count int) string {
			var all []string
			for i := range count {
				all = append(all, fmt.Sprintf(`{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "c%d"}}`, i))
			}
			return `"children": [` + strings.Join(all, ",") + `]`
		}

		It("is not called at the Promise's address", func() {
			ended := hooked(serve(func(string, int) string { return "{}" })).render()
			Expect(ended.Code).To(Equal(1))
			Expect(ended.Err).To(ContainSubstring("--hook ask="))
			Expect(calls.Load()).To(BeZero())
		})

		It("is shown its children until it asks for no more", func() {
			server := serve(func(_ string, had int) string {
				return fmt.Sprintf(`{"status": {"had": %d}, %s}`, had, children(min(had+1, 3)))
			})
			report, files := hooked(server).report("--hook", "ask="+server)
			Expect(report).To(And(HaveField("Outcome", workflow.Succeeded), HaveField("Status", HaveKeyWithValue("had", BeEquivalentTo(3)))))
			Expect(strings.Count(files["ask/configmaps.yaml"], "kind: ConfigMap")).To(Equal(3))
		})

		It("is given up on if it never settles", func() {
			server := serve(func(string, int) string { return fmt.Sprintf(`{"status": {"calls": %d}}`, calls.Load()) })
			report, _ := hooked(server).report("--hook", "ask="+server)
			Expect(report).To(And(HaveField("Outcome", workflow.Waiting), HaveField("Message", ContainSubstring("still changes"))))
		})

		It("fails the pipeline with a faulty reply", func() {
			server := serve(func(string, int) string {
				return `{"children": [{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}}]}`
			})
			ended := hooked(server).render("--hook", "ask="+server)
			Expect(ended.Code).To(Equal(1))
			Expect(ended.Err).To(ContainSubstring("Pod in v1 is not among the pipeline's childResources"))
		})

		It("finalizes the observed children", func() {
			server := serve(func(path string, had int) string {
				return fmt.Sprintf(`{"status": {"by": %q}, "finalized": %t, %s}`, path, had == 0, children(max(had-1, 0)))
			})
			d := hooked(server)
			worker := d.write("worker.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: c0}}\n---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: c1}}")
			report, files := d.report("--delete", "--hook", "ask="+server, "--observed", worker)
			Expect(report).To(And(HaveField("Outcome", workflow.Succeeded), HaveField("Status", HaveKeyWithValue("by", "/finalize"))))
			Expect(calls.Load()).To(BeEquivalentTo(3))
			Expect(files).To(BeEmpty())
		})

		DescribeTable("has its server checked", func(given, cause string) {
			Expect(run("troth", "render", ".", "--hook", given).Err).To(ContainSubstring(cause))
		},
			Entry(nil, "http://127.0.0.1:1", "write PIPELINE=URL"),
			Entry(nil, "ask=127.0.0.1:1", "write PIPELINE=URL"),
			Entry(nil, "ask=http://127.0.0.1:1/sync", "keeps its own path"),
		)
	})
})

func BenchmarkRenderComposition(b *testing.B) {
	for b.Loop() {
		if ended := run("troth", "render", "../../samples/web-app", "../../samples/web-app/request.yaml"); ended.Code != 0 {
			b.Fatal(ended.Err)
		}
	}
}
