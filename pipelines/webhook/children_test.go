package webhook_test

import (
	"crypto/rand"
	"encoding/base64"
	"net/http"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func noise(size int) string {
	random := make([]byte, size)
	_, _ = rand.Read(random)
	return base64.StdEncoding.EncodeToString(random)
}

var _ = Describe("a reply", func() {
	var w *world
	BeforeEach(func() { w = newWorld() })

	It("is published by type, with its update method and the generated label", func() {
		w.spec.GenerateSelector = true
		w.hook("/sync", replying(`{children: [{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: r, labels: null}, spec: {replicas: 9007199254740993}},
			{apiVersion: v1, kind: ConfigMap, metadata: {name: b}}, {apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: other}}]}`))
		w.settle()
		Expect(w.published("replicasets.apps.yaml")).To(ConsistOf(fields(`{apiVersion: apps/v1, kind: ReplicaSet, spec: {replicas: 9007199254740993},
			metadata: {name: r, namespace: team, labels: {controller-uid: u1}, annotations: {troth.dev/update-method: Recreate}}}`)))
		Expect(w.published("configmaps.yaml")).To(HaveExactElements(
			HaveKeyWithValue("metadata", fields("{name: a, namespace: other, labels: {controller-uid: u1}}")),
			HaveKeyWithValue("metadata", fields("{name: b, namespace: team, labels: {controller-uid: u1}}"))))
	})

	It("may return an observed child as it is", func() {
		w.hook("/sync", replying(`{children: [{apiVersion: v1, kind: ConfigMap, status: {a: b}, metadata: {name: a, namespace: team, uid: x, resourceVersion: '7',
			generation: 2, creationTimestamp: '2030-01-01T00:00:00Z', ownerReferences: [{apiVersion: example.com/v1, kind: Thing, name: shop, uid: u1}]}}]}`))
		w.settle()
		Expect(w.published("configmaps.yaml")).To(ConsistOf(fields(liveChild)))
	})

	It("is shown its Secret's values, which OnDelete keeps", func() {
		secret := func(password string) http.HandlerFunc {
			return replying("{children: [{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {password: " + password + "}}]}")
		}
		w.hook("/sync", secret("first"))
		w.settle()
		w.hook("/sync", secret("second"))
		w.live["secrets"] = []string{"{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: team}}"}
		w.settle()
		Expect(w.lastCall()["children"]).To(HaveKeyWithValue("Secret.v1", HaveKeyWithValue("s", HaveKeyWithValue("data", fields("{password: Zmlyc3Q=}")))))
		Expect(w.published("secrets.yaml")).To(ConsistOf(HaveKeyWithValue("stringData", fields("{password: first}"))))
	})

	It("is shown the Secrets within its other children", func() {
		const head = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: team}, "
		whole := head + "data: {file: 'kind: Secret'}, items: [{kind: Secret, stringData: {k: v}}]}"
		w.hook("/sync", replying("children: ["+whole+"]"))
		w.settle()
		w.live["configmaps"] = []string{head + "data: {file: '*****'}, items: [{kind: Secret}]}"}
		w.answer().evaluate()
		Expect(w.lastCall()["children"]).To(HaveKeyWithValue("ConfigMap.v1", HaveKeyWithValue("a", fields(whole))))
	})

	It("may have a condition whose time is in another format", func() {
		w.hook("/sync", replying("status: {conditions: [{type: Done, status: 'True', lastTransitionTime: '2030-01-01T00:00:00.123'}]}"))
		w.evaluate()
		Expect(w.answer().evaluate().Status.Conditions).To(ConsistOf(metav1.Condition{Type: "Done", Status: "True"}))
	})

	It("may have unknown fields, unless it is read strictly", func() {
		w.hook("/sync", replying("{childs: []}"))
		w.settle()
		w.spec.Sync.Version = "v2"
		Expect(w.respec().failure()).To(MatchError(ContainSubstring(`unknown field "childs"`)))
		w.spec.Sync.ResponseUnmarshalMode = "loose"
		Expect(w.respec().evaluate().Status).NotTo(BeNil())
	})

	child := func(metadata string) string {
		return `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {` + metadata + `}}`
	}
	const labelled = `"name": "a", "labels": {"app": "shop"}`
	DescribeTable("changes nothing",
		func(body, cause string) {
			w.input.Object.Object["spec"] = fields("{selector: {matchLabels: {app: shop}}}")
			w.settle()
			w.hook("/sync", raw(http.StatusOK, body))
			Expect(w.respec().failure()).To(MatchError(And(ContainSubstring("the reply of the sync hook"), ContainSubstring(cause))))
		},
		Entry("if it is empty", "", "JSON object"),
		Entry("if it is null", "null", "JSON object"),
		Entry("if it is a page", "<html>", "JSON object"),
		Entry("if it is cut short", `{"children": [`, "unexpected end"),
		Entry("if more follows it", `{} {}`, "after top-level value"),
		Entry("if it is too large", `{"x": "`+strings.Repeat("x", 16<<20)+`"}`, "over 16 MiB"),
		Entry("if its children are a map", `{"children": {}}`, "children"),
		Entry("if a child is null", `{"children": [null]}`, "children[0]: must be an object"),
		Entry("if a child has no name", `{"children": [`+child(`"generateName": "a"`)+`]}`, "metadata.name"),
		Entry("if a label is a number", `{"children": [`+child(`"name": "a", "labels": {"app": 1}`)+`]}`, "wrong type"),
		Entry("if a child misses the selector", `{"children": [`+child(labelled)+`, `+child(`"name": "b"`)+`]}`, "children[1]: the labels of ConfigMap b do not match"),
		Entry("if a child differs from its twin", `{"children": [`+child(labelled)+`, `+child(labelled+`, "annotations": {"a": "b"}`)+`]}`, "twice"),
		Entry("if a child's type is not declared", `{"children": [{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}}]}`, "childResources"),
		Entry("if its children could not be reported", `{"children": [`+child(labelled+`, "annotations": {"a": "`+noise(400<<10)+`"}`)+`]}`, "too large for the worker"),
		Entry("if its status is the platform's", `{"status": {"troth": {}}}`, "belongs to the platform"),
		Entry("if its status is too large", `{"status": {"x": "`+strings.Repeat("x", 512<<10)+`"}}`, "over 512 KiB"),
	)
})
