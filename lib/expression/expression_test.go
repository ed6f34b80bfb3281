package expression_test

import (
	"errors"
	"reflect"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/yaml"

	"github.com/troth-platform/troth/lib/expression"
)

const schema = `
type: object
properties:
  spec:
    type: object
    properties:
      name: {type: string}
      note: {type: string}
      replicas: {type: integer}
      ratio: {type: number}
      log-level: {type: string}
      zones: {type: array, items: {type: string}}
      few: {type: array, maxItems: 10, items: {type: integer}}
      env: {type: object, additionalProperties: {type: string}}
      limits: {type: object, properties: {cpu: {type: string}}}
      ports: {type: array, items: {type: object, properties: {port: {type: integer}}}}
      extra: {type: object, x-kubernetes-preserve-unknown-fields: true}
      partly: {type: object, x-kubernetes-preserve-unknown-fields: true, properties: {known: {type: integer}}}
`

const request = `
metadata: {name: shop, namespace: team}
spec:
  name: "a: b\n${request.spec.replicas}"
  replicas: 3
  ratio: 2
  log-level: debug
  zones: [x, z]
  env: {h: "8", c: "3", a: "1", g: "7", b: "2", e: "5", d: "4", f: "6"}
  ports: [{port: 80}]
  extra: {any: [1]}
  partly: {other: true}
`

var at = field.NewPath("at")

func parse(text string) (value any) {
	GinkgoHelper()
	raw, err := yaml.YAMLToJSON([]byte(text))
	Expect(err).NotTo(HaveOccurred())
	Expect(json.Unmarshal(raw, &value)).To(Succeed())
	return value
}

func newEnv() *expression.Env {
	GinkgoHelper()
	var props apiextensionsv1.JSONSchemaProps
	Expect(yaml.Unmarshal([]byte(schema), &props)).To(Succeed())
	env, err := expression.NewEnv(map[string]*expression.Type{
		"request": expression.FromResourceSchema(&props),
		"pods":    expression.ListOf(expression.FromGo(reflect.TypeFor[corev1.Pod]())),
		"open":    nil,
	})
	Expect(err).NotTo(HaveOccurred())
	return env
}

func compile(source string) *expression.Expression {
	GinkgoHelper()
	compiled, errs := newEnv().Compile(source, at)
	Expect(errs).To(BeEmpty())
	return compiled
}

func scopeWith(open any) *expression.Scope {
	return newEnv().NewScope(map[string]any{"request": parse(request), "pods": []any{}, "open": open})
}

var _ = DescribeTable("evaluating",
	func(source, want string) {
		value, present, err := compile(source).Eval(scopeWith(nil))
		Expect(err).NotTo(HaveOccurred())
		Expect(present).To(BeTrue())
		Expect(value).To(Equal(parse(want)))
	},
	func(source, _ string) string { return source },
	Entry(nil, `request.metadata.namespace`, `team`),
	Entry(nil, `request.spec.ratio * 1.25`, `2.5`),
	Entry(nil, `request.spec.ratio`, `2`),
	Entry(nil, "request.spec.`log-level` + request.spec['log-level']", `debugdebug`),
	Entry(nil, `[request.spec.extra.any[0], request.spec.partly.other]`, `[1, true]`),
	Entry(nil, `request.spec.?limits.orValue({"cpu": "1"})`, `{cpu: "1"}`),
	Entry(nil, `{"a": request.spec.?note, "b": [omit(), 1], "c": null}`, `{b: [1], c: null}`),
	Entry(nil, `request.spec.env.map(k, k).join("")`, `abcdefgh`),
	Entry(nil, `request.spec.env.transformList(k, v, v).join()`, `"12345678"`),
	Entry(nil, `{"d": 1, "b": 1, "a": 1, "c": 1}.merge({"e": 2}).map(k, k)`, `[a, b, c, d, e]`),
	Entry(nil, `lists.range(request.spec.replicas).map(i, i * 2)`, `[0, 2, 4]`),
	Entry(nil, `lists.range(2000).reverse().sort()[0]`, `0`),
	Entry(nil, `[has(request.spec.extra.no.such.field), has(request.spec.limits.cpu), has(request.spec.env.a)]`, `[false, false, true]`),
	Entry(nil, `cel.bind(z, request.spec.zones, z.slice(1, z.size()))`, `[z]`),
	Entry(nil, `["aaa".replace("a", "b", 2), "aaa".replace("a", ""), "ab".replace("", "-")]`, `[bba, "", -a-b-]`),
	Entry(nil, `[quantity("1Gi").add(quantity("512Mi")), url("https://a/b"), ip("10.0.0.1"), cidr("10.0.0.0/8"), semver("1.2.3")]`,
		`[1536Mi, "https://a/b", 10.0.0.1, 10.0.0.0/8, 1.2.3]`),
	Entry(nil, `[b"hi", duration("90s"), timestamp("2026-01-02T03:04:05+01:00"), 1u]`, `[aGk=, 1m30s, "2026-01-02T02:04:05Z", 1]`),
	Entry(nil, `[math.greatest(1, 2), [1, 2].sum(), sets.contains([1, 2], [1]), "a1".find("[0-9]")]`, `[2, 3, true, "1"]`),
	Entry(nil, `["%x".format([hash.md5("abc")]), "%x".format([hash.fnv64a("a")]), base64.encode(hash.sha256("abc"))]`,
		`[900150983cd24fb0d6963f7d28e17f72, af63dc4c8601ec8c, "ungWv48Bz+pBQUDeXa4iI7ADYaOWF3qctBD/YfIAFa0="]`),
	Entry(nil, `json.marshal({"b": 1, "a": [true]})`, `'{"a":[true],"b":1}'`),
	Entry(nil, `json.unmarshal('{"a": {"b": 2}}').a`, `{b: 2}`),
	Entry(nil, `[lists.setAtIndex([1, 2], 1, 9), lists.insertAtIndex([1, 2], 2, 9), lists.removeAtIndex([1, 2], 0)]`, `[[1, 9], [1, 2, 9], [2]]`),
	Entry(nil, `{"a": 1, "b": 1}.merge({"b": "two"})`, `{a: 1, b: two}`),
)

var _ = DescribeTable("refusing",
	func(source, want string) {
		_, errs := newEnv().Compile(source, at)
		Expect(errs.ToAggregate()).To(MatchError(And(HavePrefix("at: "), ContainSubstring(want))))
	},
	func(source, _ string) string { return source },
	Entry(nil, `request.spec.replicaz`, "undefined field 'replicaz' at column 13"),
	Entry(nil, `request.spec.?replicaz`, "undefined field 'replicaz'"),
	Entry(nil, `request.spec["replicaz"]`, "undefined field 'replicaz'"),
	Entry(nil, `request.metadata.nmae`, "undefined field 'nmae'"),
	Entry(nil, `request.spec.ports.map(p, p.prot)`, "undefined field 'prot'"),
	Entry(nil, `[request.spec.?limits.orValue({}), request.spec.nope]`, "undefined field 'nope'"),
	Entry(nil, `pods[0].status.podIp`, "undefined field 'podIp'"),
	Entry(nil, `request.spec.partly.known + "a"`, "no matching overload"),
	Entry(nil, `reqest.spec`, "the variables here are open, pods, request"),
	Entry(nil, `1 +`, "Syntax error"),
	Entry(nil, `request.spec.zones.all(a, request.spec.zones.all(b, request.spec.zones.all(c, true)))`, "could run too long"),
	Entry(nil, `open.map(a, open.map(b, open.map(c, 1)))`, "could run too long"),
	Entry(nil, `lists.range(1000000).map(a, lists.range(1000000).map(b, a * b))`, "would run too long"),
	Entry(nil, `lists.range(500).map(a, lists.range(500).map(b, a * b))`, "would run too long"),
)

var _ = DescribeTable("admitting what is ordinary",
	func(source string) { compile(source) },
	func(source string) string { return source },
	Entry(nil, `request.spec.zones.map(a, request.spec.ports.map(p, {"name": a + "-" + string(p.port)})).flatten()`),
	Entry(nil, `open.map(a, a.items.filter(b, b.name.contains("x") && b.kind == a.kind))`),
	Entry(nil, `request.spec.few.map(a, request.spec.few.map(b, request.spec.few.map(c, a + b + c)))`),
	Entry(nil, `request.spec.name.replace("a", open).replace("b", open).replace("c", open).replace("d", open).split(",").map(s, s.trim()).join(",")`),
	Entry(nil, `request.spec.zones.sort().distinct().map(z, "%s=%s".format([z, z.upperAscii()])).join("\n").matches("^[a-z]+$")`),
	Entry(nil, `pods.sortBy(p, p.metadata.name).map(p, p.status.conditions.exists(c, c.type == "Ready"))`),
	Entry(nil, `dyn(pods[0].status).fieldOfALaterRelease`),
)

var _ = DescribeTable("finding references",
	func(source string, want ...string) {
		found := map[string]bool{}
		for _, reference := range compile(source).References {
			text := strings.ReplaceAll(strings.Join(append([]string{reference.Variable}, reference.Path...), "."), expression.Any, "*")
			if reference.Outline {
				text += "?"
			}
			found[text] = true
		}
		Expect(found).To(HaveLen(len(want)), "%v", found)
		for _, text := range want {
			Expect(found).To(HaveKey(text))
		}
	},
	func(source string, _ ...string) string { return source },
	Entry(nil, `open.a.?b["c.d"].orValue(request.spec.name)`, "open.a.b.c.d", "request.spec.name"),
	Entry(nil, `open.a[open.b].c`, "open.a.*.c", "open.b"),
	Entry(nil, `has(open.a.b)`, "open.a.b?"),
	Entry(nil, `pods.filter(p, p.status.phase == "Running").map(p, p.status.podIP)`, "pods?", "pods.*.status.phase", "pods.*.status.podIP"),
	Entry(nil, `pods.filter(p, true)`, "pods?", "pods"),
	Entry(nil, `open.transformList(k, v, v.a)`, "open?", "open.*.a"),
	Entry(nil, `cel.bind(s, open.status, s.a)`, "open.status.a"),
	Entry(nil, `[1].map(open, open + 1)`),
	Entry(nil, `[1].map(open, .open.a)`, "open.a"),
	Entry(nil, `[open][0].a`, "open"),
)

// doubling builds a value from two of the one before, again and again.
func doubling(twice string) string {
	return "cel.bind(a, open, " + strings.Repeat("cel.bind(a, dyn("+twice+"), ", 20) + "a.size()" + strings.Repeat(")", 21)
}

var _ = Describe("failing at run time", func() {
	DescribeTable("says which variable lacks a key", func(source, variable string) {
		_, _, err := compile(source).Eval(scopeWith(parse(`{list: [], items: [{}]}`)))
		failure, _ := errors.AsType[*expression.Error](err)
		Expect(failure).To(And(HaveField("Missing", true), HaveField("Variable", variable)))
	},
		func(source, _ string) string { return source },
		Entry(nil, `request.spec.note + open.a`, "request"),
		Entry(nil, `request.spec.name + open.a.b`, "open"),
		Entry(nil, `request.spec.name + open.list[0].b`, "open"),
		Entry(nil, `open.items.map(i, i.a + request.spec.name)`, "open"),
		Entry(nil, `open.items.map(i, request.spec.limits.cpu)`, "request"),
		Entry(nil, `has(open.list) ? request.spec.note : "x"`, "request"),
		Entry(nil, `open[request.spec.note]`, "request"),
		Entry(nil, `request.spec.env[open.key]`, "open"),
		Entry(nil, `{"a": 1}[request.spec.name]`, "request"),
	)

	DescribeTable("keeps to its limits", func(source string, open any, want string) {
		_, _, err := compile(source).Eval(scopeWith(open))
		Expect(err).To(MatchError(And(HavePrefix("at: ${"), ContainSubstring(want))))
	},
		func(source string, _ any, _ string) string { return source },
		Entry(nil, `open.map(a, open.map(b, 1))`, make([]any, 1000), "cost limit of 1000000"),
		Entry(nil, `open.replace("x", open)`, strings.Repeat("x", 500_000), "larger than the limit"),
		Entry(nil, `lists.range(1000).map(i, "").join(open)`, strings.Repeat("x", 500_000), "larger than the limit"),
		Entry(nil, `lists.range(9).map(i, open)`, strings.Repeat("x", 500_000), "larger than the limit"),
		Entry(nil, `open.all(a, true)`, make([]any, 10_000), "cost limit"),
		Entry(nil, `open.distinct().size()`, make([]any, 100_000), "cost limit"),
		Entry(nil, `sets.intersects(open, open)`, make([]any, 100_000), "cost limit"),
		Entry(nil, doubling(`[a, a]`), make([]any, 10_000), "cost limit"),
		Entry(nil, doubling(`{"x": a, "y": a}`), make([]any, 10_000), "cost limit"),
		Entry(nil, doubling(`a + a`), make([]any, 10_000), "cost limit"),
		Entry(nil, doubling(`lists.insertAtIndex(a, 0, a)`), make([]any, 10_000), "cost limit"),
		Entry(nil, doubling(`[1, 2].transformMap(k, v, a)`), make([]any, 10_000), "cost limit"),
		Entry(nil, `lists.range(1000).map(i, open + open).size()`, strings.Repeat("x", 500_000), "cost limit"),
		Entry(nil, `1.0 / 0.0`, nil, "not finite"),
		Entry(nil, `{1: 2}`, nil, "key of type int"),
	)

	It("shares one budget in a Scope", func() {
		compiled, scope := compile(`hash.md5(open)`), scopeWith(strings.Repeat("x", 2_000_000))
		var err error
		runs := 0
		for ; err == nil && runs < 100; runs++ {
			_, _, err = compiled.Eval(scope)
		}
		Expect(err).To(MatchError(expression.ErrTooCostly))
		Expect(runs).To(Equal(51))
	})
})
