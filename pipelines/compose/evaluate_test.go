package compose_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/troth-platform/troth/pipelines"
)

var chain = "resources:" + configMap("config", `text: "${request.spec.text}"`) +
	configMap("backup", `of: "${config.metadata.uid}", text: "${config.data.text}"`, `includeWhen: ["${request.spec.backups}"]`) +
	"\nstatus: {configUID: '${config.metadata.uid}', backup: {of: '${backup.data.of}'}}"

var _ = Describe("a resource that refers to another", func() {
	var w *world
	BeforeEach(func() { w = newWorld(chain, "{text: one, backups: true}") })

	It("is published once that is ready, and follows it", func() {
		w.sick.Insert("config")
		Expect(w.settle().input.Published.Files).To(And(HaveLen(1), HaveKey("config.yaml")))
		Expect(w.last.Waiting).To(Equal("backup waits for config, since ConfigMap team/config is not healthy"))
		Expect(w.status()).To(Equal(fields("{configUID: uid-of-config}")))

		w.sick.Clear()
		Expect(w.settle().data("backup")).To(Equal(fields("{of: uid-of-config, text: one}")))
		Expect(w.status()).To(Equal(fields("{configUID: uid-of-config, backup: {of: uid-of-config}}")))
		Expect(w.last).To(beAtRest())

		w.respec("{text: two, backups: true}").evaluate()
		Expect(w.data("backup")).To(HaveKeyWithValue("text", "one"))
		Expect(w.settle().data("backup")).To(HaveKeyWithValue("text", "two"))
	})

	DescribeTable("stays, with the status",
		func(upset func()) {
			files, status := w.settle().input.Published.Files, w.status()
			upset()
			w.evaluate()
			Expect(w.input.Published.Files).To(Equal(files))
			Expect(w.status()).To(Equal(status))
			Expect(w.last).NotTo(beAtRest())
		},
		Entry("when the worker is silent", func() { w.input.Worker.Answers = nil }),
		Entry("when the worker cannot read the other", func() { w.input.Worker.Answers["config"] = pipelines.Answer{Problem: "forbidden"} }),
		Entry("when the other turns unhealthy", func() { w.sick.Insert("config"); w.work() }),
		Entry("when an expression fails", func() { w.respec("{backups: true}") }),
	)

	It("stays when the other is missing from the worker, which the status then does not claim", func() {
		w.settle().input.Worker.Answers["config"] = pipelines.Answer{Kind: "ConfigMap", Namespaced: true}
		w.evaluate()
		Expect(w.names()).To(ConsistOf("config", "backup"))
		Expect(w.status()).NotTo(HaveKey("configUID"))
	})

	It("goes when it is left out, with its part of the status", func() {
		Expect(w.settle().respec("{text: one, backups: false}").settle().names()).To(ConsistOf("config"))
		Expect(w.status()).To(Equal(fields("{configUID: uid-of-config}")))
		Expect(w.last).To(beAtRest())
	})

	It("has left the worker before a deletion withdraws the other", func() {
		w.settle().stuck.Insert("backup")
		w.input.Deleting = true
		Expect(w.settle().names()).To(ConsistOf("config"))
		Expect(w.last).To(And(HaveField("Finalized", false), HaveField("Removing", ContainSubstring("backup.yaml"))))
		w.input.Worker.Answers["v1/ConfigMap"] = pipelines.Answer{Problem: "forbidden"}
		w.evaluate()
		Expect(w.last.Failure).To(ContainSubstring("forbidden"))
		w.stuck.Clear()
		Expect(w.settle().last.Finalized).To(BeTrue())
	})

	It("holds up no deletion that no worker will confirm", func() {
		w.settle()
		w.input.Deleting, w.input.Worker = true, pipelines.Worker{Hopeless: true}
		w.evaluate()
		Expect(w.last.Finalized).To(BeTrue())
	})

	It("keeps its object under a new id", func() {
		w.settle().recompose(strings.NewReplacer("id: backup", "id: copy", "${backup.", "${copy.").Replace(chain))
		for range 5 {
			w.evaluate()
			Expect(w.names()).To(ConsistOf("config", "backup"))
			w.work()
		}
		Expect(w.input.Published.Files).To(And(HaveLen(2), HaveKey("copy.yaml")))
	})

	It("is previewed only as far as the templates tell", func() {
		resources, _, _ := strings.Cut(chain, "\nstatus")
		w.recompose(resources + configMap("echo", `text: "${config.data.text}"`)).input.DryRun = true
		w.evaluate()
		Expect(w.names()).To(ConsistOf("config", "echo"))
		Expect(w.last.Waiting).To(ContainSubstring("backup waits for fields of config that only a worker can give"))
		Expect(w.input.Published.Observations).To(BeEmpty())
	})
})

var _ = It("a condition on an observed value leaves a resource out, and lets it in", func() {
	w := newWorld("resources:"+configMap("a", `text: "${request.spec.text}"`)+configMap("b", "", `includeWhen: ["${a.data.text == 'in'}"]`), "{text: out}")
	for _, text := range []string{"out", "in", "out"} {
		Expect(w.respec("{text: " + text + "}").settle().names()).To(Equal(map[string][]string{"out": {"a"}, "in": {"a", "b"}}[text]))
		Expect(w.last).To(beAtRest())
	}
})

var _ = It("an object stays while the variant that takes it over is held back", func() {
	variant := func(id, condition string) string {
		return strings.Replace(configMap("db", `of: "${a.metadata.uid}"`, `includeWhen: ["${`+condition+`}"]`), "id: db", "id: "+id, 1)
	}
	w := newWorld("resources:"+configMap("a", "")+variant("plain", "!request.spec.backups")+variant("safe", "request.spec.backups"), "{backups: false}").settle()
	w.silent = true
	Expect(w.respec("{backups: true}").settle().names()).To(ConsistOf("a", "db"))
	w.silent = false
	Expect(w.settle().input.Published.Files).To(And(HaveKey("safe.yaml"), Not(HaveKey("plain.yaml"))))
})

var _ = It("a volume claim need not be bound before what uses it is published", func() {
	w := newWorld("resources:\n- {id: claim, template: {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: claim}}}"+configMap("user", `claim: "${claim.metadata.name}"`), "{}")
	w.sick.Insert("claim")
	Expect(w.settle().names()).To(ConsistOf("claim", "user"))
})

var _ = DescribeTable("what the request lacks is a failure, and no wait",
	func(more string) {
		Expect(newWorld("resources:"+configMap("a", "k: v")+more, "{zones: [x]}").settle().last).To(And(HaveField("Failure", Not(BeEmpty())), HaveField("Waiting", "")))
	},
	Entry("in a conditional", configMap("b", `k: "${has(a.data) ? request.spec.text : 'x'}"`)),
	Entry("in an index", configMap("b", `k: "${a.data[request.spec.text]}"`)),
	Entry("in an item", configMap("b", `k: "${a.data.k + item.absent}"`, `forEach: [{item: "${request.spec.zones.map(z, {z: z})}"}]`)),
	Entry("in readyWhen", configMap("b", "", `readyWhen: ["${request.spec.backups}"]`)),
	Entry("in a connection detail", "\nconnectionDetails: {data: {k: '${request.spec.text}'}}"),
)

var _ = Describe("a template", func() {
	DescribeTable("takes a request's text as data",
		func(text string) {
			w := newWorld("resources:"+configMap("a", `whole: "${request.spec.text}", part: "<${request.spec.text}>"`), "{}")
			w.input.Object.Object["spec"] = map[string]any{"text": text}
			Expect(w.settle().names()).To(ConsistOf("a"))
			Expect(w.data("a")).To(Equal(map[string]any{"whole": text, "part": "<" + text + ">"}))
		},
		Entry(nil, "x\n---\napiVersion: v1\nkind: Namespace\nmetadata: {name: evil}"),
		Entry(nil, `"}, kind: Secret, x: {"`), Entry(nil, "${request.metadata.name}"), Entry(nil, "yes"), Entry(nil, "0o17"), Entry(nil, "*a"), Entry(nil, " \r\n\t"),
	)

	It("leaves out an optional field, and asks for no observation that nothing reads", func() {
		w := newWorld("resources:"+configMap("a", `k: v, text: "${request.spec.?text}"`), "{}").settle()
		Expect(w.data("a")).To(Equal(fields("{k: v}")))
		Expect(w.input.Published.Observations).To(BeEmpty())
	})

	It("names the field that the request lacks", func() {
		Expect(newWorld("resources:"+configMap("a", `k: "${request.spec.text}"`), "{}").settle().last.Failure).
			To(And(ContainSubstring("compose.resources[0].template.data.k"), ContainSubstring("set that field in the request")))
	})

	DescribeTable("gets a namespace",
		func(head, metadata, want string) {
			w := newWorld(fmt.Sprintf("resources: [{id: a, template: {%s, metadata: {name: a, %s}}}]", head, metadata), "{}").settle()
			Expect(w.published()["a"].GetNamespace()).To(Equal(want))
		},
		Entry("from the request", "apiVersion: v1, kind: Service", "", "team"),
		Entry("from itself", "apiVersion: v1, kind: Service", "namespace: other", "other"),
		Entry("unless its kind has none", "apiVersion: v1, kind: Namespace", "", ""),
		Entry("unless it says so", "apiVersion: example.com/v1, kind: Bucket", `namespace: ""`, ""),
	)
})

var _ = Describe("forEach", func() {
	const grid = `
resources:
- id: cells
  forEach: [{zone: "${request.spec.zones}"}, {slot: "${lists.range(request.spec.count)}"}]
  readyWhen: ["${each.status.phase == 'Up'}"]
  template: {apiVersion: example.com/v1, kind: Cell, metadata: {name: "${zone}-${string(slot)}"}}
- id: index
  template: {apiVersion: v1, kind: ConfigMap, metadata: {name: index}, data: {all: "${cells.map(c, c.metadata.uid).join(' ')}"}}`

	It("makes each combination, and is ready when all are", func() {
		w := newWorld(grid, "{zones: [a, b], count: 2}").settle()
		Expect(w.names()).To(ConsistOf("a-0", "a-1", "b-0", "b-1"))
		Expect(w.last.Unready).To(Equal("Cell team/a-0 does not meet ${each.status.phase == 'Up'}"))
		for _, cell := range w.live {
			cell.Object["status"] = fields("{phase: Up}")
		}
		Expect(w.settle().data("index")).To(HaveKeyWithValue("all", "uid-of-a-0 uid-of-a-1 uid-of-b-0 uid-of-b-1"))

		By("dropping items only after what refers to them has moved on")
		w.respec("{zones: [a], count: 2}").evaluate()
		Expect(w.names()).To(ContainElement("b-0"))
		Expect(w.settle().names()).To(ConsistOf("a-0", "a-1", "index"))
		Expect(w.data("index")).To(HaveKeyWithValue("all", "uid-of-a-0 uid-of-a-1"))
	})

	It("is ready with no items", func() {
		Expect(newWorld(grid, "{zones: [], count: 2}").settle().data("index")).To(HaveKeyWithValue("all", ""))
	})

	DescribeTable("fails, and withdraws nothing",
		func(spec, cause string) {
			w := newWorld(grid, "{zones: [a], count: 1}").settle().respec(spec).settle()
			Expect(w.last.Failure).To(And(ContainSubstring("compose.resources[0].forEach"), ContainSubstring(cause)))
			Expect(w.names()).To(ConsistOf("a-0"))
		},
		Entry("for one name twice", "{zones: [a, a], count: 1}", "two items make Cell team/a-0"),
		Entry("for too many items", "{zones: [a, b], count: 501}", "more than 1000 items"),
	)
})

var _ = It("an externalRef is read, waited for and never published", func() {
	w := newWorld(`
resources:
- {id: site, externalRef: {apiVersion: v1, kind: ConfigMap, metadata: {name: site}}}
- {id: peers, externalRef: {apiVersion: v1, kind: Service, metadata: {namespace: mesh, selector: {matchLabels: {peer: "${request.metadata.name}"}}}}}`+
		configMap("a", `region: "${site.data.region}", peers: "${string(size(peers))}"`), "{}").settle()
	Expect(w.last.Waiting).To(Equal("a waits for site, since ConfigMap team/site is not on the worker"))
	w.put("{apiVersion: v1, kind: ConfigMap, metadata: {name: site, namespace: team}, data: {other: x}}")
	Expect(w.settle().last).To(And(HaveField("Waiting", ContainSubstring("a value that is not there yet")), HaveField("Failure", "")))
	w.put("{apiVersion: v1, kind: ConfigMap, metadata: {name: site, namespace: team}, data: {region: north}}")
	w.put("{apiVersion: v1, kind: Service, metadata: {name: one, namespace: mesh, labels: {peer: shop}}}")
	w.put("{apiVersion: v1, kind: Service, metadata: {name: two, namespace: mesh}}")
	Expect(w.settle().names()).To(ConsistOf("a"))
	Expect(w.data("a")).To(Equal(fields("{region: north, peers: '1'}")))
})

var _ = It("connection details are published whole, and outlast a silence", func() {
	w := newWorld(`
resources: [{id: login, externalRef: {apiVersion: v1, kind: Secret, metadata: {name: login}}}]
connectionDetails: {data: {user: "${request.metadata.name}", password: "${string(base64.decode(login.data.password))}"}}`, "{}")
	w.put("{apiVersion: v1, kind: Secret, metadata: {name: login, namespace: team}, data: {other: eA==}}")
	Expect(w.settle().secret).To(BeNil())
	Expect(w.last.Unready).To(ContainSubstring("password has no value yet"))
	Expect(w.input.Published.Observations).To(ConsistOf(And(HaveField("SecretKeys", ConsistOf("password")), HaveField("Whole", false), HaveField("Fields", BeEmpty()))))

	w.put("{apiVersion: v1, kind: Secret, metadata: {name: login, namespace: team}, data: {password: c2VzYW1l}}")
	whole := &pipelines.Connection{Name: "shop-connection", Data: map[string][]byte{"user": []byte("shop"), "password": []byte("sesame")}}
	Expect(w.settle().secret).To(Equal(whole))
	w.silent = true
	Expect(w.settle().secret).To(Equal(whole))
})

var _ = It("selectors come from the request", func() {
	w := newWorld(`destinationSelectors: [{matchLabels: {tier: gold, zone: "${request.spec.?text}"}}]`, "{}")
	Expect(w.settle().input.Published.MatchLabels).To(Equal(map[string]string{"tier": "gold"}))
	Expect(w.respec("{text: north}").settle().input.Published.MatchLabels).To(HaveKeyWithValue("zone", "north"))
	Expect(w.respec("{text: 'a,b'}").step.Evaluate(context.Background(), &w.input)).Error().To(MatchError(ContainSubstring("compose.destinationSelectors[0].matchLabels")))
})

func BenchmarkEvaluate(b *testing.B) {
	RegisterTestingT(b)
	w := newWorld(chain, "{text: one, backups: true}").settle()
	for b.Loop() {
		if _, err := w.step.Evaluate(b.Context(), &w.input); err != nil {
			b.Fatal(err)
		}
	}
}
