//go:build long

package agent_test

import (
	"context"
	cryptorand "crypto/rand"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	troth "github.com/troth-platform/troth/api/troth/v1alpha1"
	"github.com/troth-platform/troth/lib/answer"
	"github.com/troth-platform/troth/lib/layout"
	"github.com/troth-platform/troth/lib/seal"
	"github.com/troth-platform/troth/test/scene"
	"github.com/troth-platform/troth/test/storeserver"
	"github.com/troth-platform/troth/workers/agent"
)

var platformKey = seal.Key{Name: "platform"}

// asking gives the files of the placement "app", with observations in YAML.
func (r *rig) asking(observations string, manifests ...string) map[string][]byte {
	GinkgoHelper()
	var asked []api.Observation
	Expect(yaml.UnmarshalStrict([]byte(r.expand(observations)), &asked)).To(Succeed())
	return r.indexed("app", layout.OrderResource, layout.Questions{Observations: asked, Recipient: answer.Recipient(platformKey)}, manifests)
}

// answer gives a function for Eventually, which fails until there is a report on the latest index.
func (r *rig) answer(id string) func() (answer.Answer, error) {
	return func() (answer.Answer, error) {
		report, err := r.report("app")()
		told, found := answer.Decode(report.Answers).Answers[id]
		if err == nil && (!found || report.Digest != r.digests["app"]) {
			err = fmt.Errorf("no answer to %s in %+v", id, report)
		}
		return told, err
	}
}

func lists(objects ...any) OmegaMatcher {
	return And(HaveField("Problem", ""), HaveField("Kind", Not(BeEmpty())), HaveField("Objects", HaveExactElements(objects...)))
}

func named(name string) OmegaMatcher {
	return HaveField("Fields", HaveKeyWithValue("metadata", HaveKeyWithValue("name", name)))
}

func valued(value string) OmegaMatcher {
	return HaveField("Fields", HaveKeyWithValue("data", HaveKeyWithValue("value", value)))
}

func judged(applied, healthy bool) OmegaMatcher {
	return And(HaveField("Applied", applied), HaveField("Healthy", healthy))
}

func hasProblem(part string) OmegaMatcher {
	return And(HaveField("Problem", ContainSubstring(part)), HaveField("Objects", BeEmpty()))
}

const ownMaps = "[{id: own, apiVersion: v1, kind: ConfigMap, own: true, fields: [/data]}]"

var _ = DescribeTableSubtree("answering", func(mode agent.Mode) {
	var r *rig
	// sync has the store's files applied, if the agent does not do that itself.
	var sync func()
	BeforeEach(func() {
		git, flux := storeserver.StartGit(), &scene.Flux{Client: cluster.Client}
		r = newRig(git)
		r.mode, sync = mode, func() {
			if mode == agent.ModeObserve {
				flux.Sync(git.Files())
			}
		}
	})

	It("follows its own objects, and writes only when an answer changes", func() {
		r.start()
		r.create(configMap("stranger", "x"))
		r.publish(r.asking(`[{id: web, apiVersion: apps/v1, kind: Deployment, own: true, fields: [/status/replicas]},
			{id: own, apiVersion: v1, resource: configmaps, own: true, whole: true}]`, deployment, configMap("b", "two"), configMap("a", "one")))
		sync()
		Eventually(r.answer("own")).Should(lists(And(named("a"), valued("one"), judged(true, true)), named("b")))
		Eventually(r.answer("web")).Should(And(lists(judged(true, false)), HaveField("Kind", "Deployment"), HaveField("Namespaced", true)))

		r.patchStatus(deployment, available)
		Eventually(r.answer("web")).Should(lists(And(judged(true, true), HaveField("Fields", HaveKeyWithValue("status", map[string]any{"replicas": int64(1)})))))
		r.awaits(troth.StoreReportName, troth.ReportHealthy)
		r.platform.reset()
		r.patchStatus(deployment, `{"collisionCount":3}`)
		r.patch(configMap("stranger", ""), `{"data":{"value":"y"}}`)
		Consistently(r.platform.writes).Should(BeEmpty())
	})

	It("selects other objects for a placement with no files, and follows them with a watch", func() {
		labelled := func(namespace, name string) string {
			return "{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + ", namespace: " + namespace + ", labels: {rig: NS}}}"
		}
		r.create(namespace)
		r.create(labelled("NS", "z"))
		r.create(labelled("NS-team", "a"))
		r.start()
		r.publish(r.asking(`[{id: name, apiVersion: v1, kind: ConfigMap, namespace: NS, names: [late, never], fields: [/data/value]},
			{id: labels, apiVersion: v1, kind: ConfigMap, selector: {matchLabels: {rig: NS}}},
			{id: teams, apiVersion: v1, kind: ConfigMap, selector: {matchLabels: {rig: NS}}, namespaceSelector: {matchLabels: {team: NS}}},
			{id: wide, apiVersion: v1, kind: Namespace, namespace: ignored, names: [NS]}]`))
		r.awaits("app", troth.ReportHealthy)
		Expect(r.answer("name")()).To(lists())
		Expect(r.answer("labels")()).To(lists(named("z"), named("a")))
		Expect(r.answer("teams")()).To(lists())
		Expect(r.answer("wide")()).To(And(lists(named(r.name)), HaveField("Namespaced", false)))

		r.create(configMap("late", "one"))
		Eventually(r.answer("name")).Should(lists(And(valued("one"), judged(true, true))))
		r.patch(configMap("late", ""), `{"data":{"value":"two"}}`)
		Eventually(r.answer("name")).Should(lists(valued("two")))
		r.delete(configMap("late", ""))
		Eventually(r.answer("name")).Should(lists())
		r.patch(namespace, r.expand(`{"metadata":{"labels":{"team":"NS"}}}`))
		Eventually(r.answer("teams")).Should(lists(named("a")))
		r.patch(labelled("NS", "z"), `{"metadata":{"labels":null}}`)
		Eventually(r.answer("labels")).Should(lists(named("a")))

		reads := func() []string {
			return r.worker.read(func(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "/configmaps") })
		}
		Consistently(reads).Should(HaveLen(len(reads())))
		Expect(r.worker.watching()).To(ContainElement(ContainSubstring("/configmaps")))
		r.publish(r.resource("app"))
		Expect(r.awaits("app", troth.ReportHealthy).Answers).To(BeEmpty())
		Eventually(r.worker.watching).ShouldNot(ContainElement(ContainSubstring("/configmaps")))
	})

	It("counts an object as its own until it has gone, and one that keeps its old content as not applied", func() {
		r.start()
		r.publish(r.asking(ownMaps, configMap("fixed", "one"), configMap("held", "one")))
		sync()
		r.awaits("app", troth.ReportHealthy)
		r.patch(configMap("held", ""), `{"metadata":{"finalizers":["example.com/hold"]}}`)
		r.publish(r.asking(ownMaps, configMap("fixed", "one")), map[string][]byte{"app/1.yaml": nil})
		sync()
		Eventually(r.answer("own")).Should(lists(judged(true, true), And(named("held"), judged(false, false))))
		r.patch(configMap("held", ""), `{"metadata":{"finalizers":null}}`)
		Eventually(r.answer("own")).Should(lists(named("fixed")))

		r.patch(configMap("fixed", ""), `{"immutable":true}`)
		r.publish(r.asking(ownMaps, configMap("fixed", "two")))
		Eventually(r.answer("own")).Should(lists(And(valued("one"), judged(false, false))))
	})

	It("ignores the namespace of an object whose kind has none", func() {
		r.start()
		r.publish(r.asking("[{id: role, apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, own: true, namespace: NS, names: [NS-wide]}]",
			"{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: NS-wide, namespace: NS}}"))
		sync()
		r.awaits("app", troth.ReportHealthy)
		Expect(r.answer("role")()).To(lists(judged(true, true)))
	})

	It("gives no kind before a CRD comes, and after it goes", func() {
		r.start()
		r.publish(r.asking("[{id: kind, apiVersion: NS.example.com/v1, kind: Widget}, {id: plural, apiVersion: NS.example.com/v1, resource: widgets}]"))
		Eventually(r.answer("kind")).Should(BeZero())
		Expect(r.answer("plural")()).To(BeZero())
		r.create(crd)
		Eventually(func() error { return cluster.Client.Create(context.Background(), r.object(widget)) }).Should(Succeed())
		Eventually(r.answer("kind")).Should(lists(named("one")))
		Eventually(r.answer("plural")).Should(And(lists(named("one")), HaveField("Kind", "Widget")))
		r.delete(crd)
		Eventually(r.answer("kind")).Should(BeZero())
	})

	It("sends only the declared values of a Secret, encrypted, and the same each time", func() {
		r.create("{apiVersion: v1, kind: Secret, metadata: {name: login, namespace: NS}, stringData: {password: hunter2, other: private}}")
		r.start()
		r.publish(r.asking(`[{id: keys, apiVersion: v1, kind: Secret, namespace: NS, fields: [/data], secretKeys: [password, missing]}]`))
		opens := func(value string) OmegaMatcher {
			return lists(HaveField("Sealed", And(HaveLen(1), HaveKeyWithValue("password", WithTransform(func(sealed []byte) string {
				opened, _ := answer.Open(seal.Keys{platformKey}, answer.Place{Placement: "app", Namespace: r.name, Name: "login", Key: "password"}, sealed)
				return string(opened)
			}, Equal(value))))))
		}
		Eventually(r.answer("keys")).Should(And(opens("hunter2"), lists(HaveField("Fields", Not(HaveKey("data"))))))
		r.awaits(troth.StoreReportName, troth.ReportHealthy)
		r.platform.reset()
		r.patch(secret, `{"stringData":{"other":"changed"}}`)
		Consistently(r.platform.writes).Should(BeEmpty())
		r.patch(secret, `{"stringData":{"password":"rotated"}}`)
		Eventually(r.answer("keys")).Should(opens("rotated"))
	})

	It("does not keep more of a worker's objects than its limit", func() {
		for i := range 33 {
			r.create(configMap(fmt.Sprint("bulk-", i), strings.Repeat("x", 1<<20-100)))
		}
		r.start()
		r.publish(r.asking(`[{id: bulk, apiVersion: v1, kind: ConfigMap, namespace: NS}]`))
		Eventually(r.answer("bulk")).Should(hasProblem("more than 32 MiB"))
	})

	It("answers up to 4,000 observations, and up to 1,000 matches", func() {
		if mode == agent.ModeObserve {
			Skip("both modes share these limits")
		}
		for i := range 1000 {
			r.create(configMap(fmt.Sprint("many-", i), ""))
		}
		r.start()
		r.publish(r.asking(`[{id: all, apiVersion: v1, kind: ConfigMap, namespace: NS}]`))
		Eventually(r.answer("all")).Should(And(HaveField("Problem", ""), HaveField("Objects", HaveLen(1000))))
		r.create(configMap("one-more", ""))
		Eventually(r.answer("all")).Should(hasProblem("more than 1000 match"))

		observations := func(count int) string {
			var list strings.Builder
			for i := range count {
				fmt.Fprintf(&list, "- {id: o%d, apiVersion: v1, kind: ConfigMap, own: true}\n", i)
			}
			return list.String()
		}
		r.publish(r.asking(observations(4000)))
		Eventually(r.answer("o3999")).Should(lists())
		r.publish(r.asking(observations(4001)))
		Eventually(r.report("app")).Should(HaveField("Answers", ContainSubstring("4001 observations are more than the 4000")))
	})

	It("keeps a problem to the observation that has it", func() {
		noise := make([]byte, answer.MaxBytes)
		_, _ = cryptorand.Read(noise)
		r.create(configMap("large", base64.StdEncoding.EncodeToString(noise)))
		r.start()
		r.publish(r.asking(`[{id: large, apiVersion: v1, kind: ConfigMap, namespace: NS, whole: true}, {id: small, apiVersion: v1, kind: ConfigMap, namespace: NS},
			{id: many, apiVersion: v1, kind: Node, names: [` + strings.Repeat("a, ", 1000) + `a]},
			{id: bad, apiVersion: v1, kind: ConfigMap, fields: [data]}, {id: twice, apiVersion: v1, kind: Node}, {id: twice, apiVersion: v1, kind: Node}]`))
		r.awaits("app", troth.ReportHealthy)
		Expect(r.answer("large")()).To(hasProblem("compress to 512 KiB"))
		Expect(r.answer("many")()).To(hasProblem("the limit is 1000"))
		Expect(r.answer("bad")()).To(hasProblem("not a JSON pointer"))
		Expect(r.answer("twice")()).To(hasProblem("two observations have the id"))
		Expect(r.answer("small")()).To(lists(named("large")))
	})

	It("says what it may not read, and answers once it may", func() {
		grant := func(name, namespace, rule string) {
			metadata := "apiVersion: rbac.authorization.k8s.io/v1, metadata: {name: " + name + ", namespace: " + namespace + "}"
			r.create("{kind: Role, " + metadata + ", rules: [" + rule + "]}")
			r.create("{kind: RoleBinding, " + metadata + ", roleRef: {kind: Role, name: " + name + "}, subjects: [{kind: User, name: NS}]}")
		}
		if system := "{apiVersion: v1, kind: Namespace, metadata: {name: troth-agent-system}}"; r.live(system) == nil {
			r.create(system)
		}
		grant("NS", "troth-agent-system", `{apiGroups: [""], resources: [configmaps, secrets], verbs: ["*"]}`)
		r.worker.user, r.config.Namespaces = r.name, []string{r.name}
		r.create(configMap("a", "one"))
		r.start()
		r.publish(r.asking("[{id: here, apiVersion: v1, kind: ConfigMap, namespace: NS}, {id: all, apiVersion: v1, kind: ConfigMap}]"))
		Eventually(r.answer("here")).Should(hasProblem("forbidden"))
		Expect(r.answer("all")()).To(hasProblem("limited to the namespaces " + r.name))
		grant("reader", "NS", `{apiGroups: [""], resources: [configmaps], verbs: [list, watch]}`)
		Eventually(r.answer("here")).Should(lists(named("a")))
	})
},
	Entry("while applying", agent.ModeApply),
	Entry("while observing", agent.ModeObserve),
)
