package importer_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

const thingXRD = `
apiVersion: apiextensions.crossplane.io/v2
kind: CompositeResourceDefinition
metadata: {name: things.example.com}
spec:
  group: example.com
  names: {kind: Thing, plural: things}
  versions:
  - name: v1
    served: true
    referenceable: true
    schema:
      openAPIV3Schema:
        properties:
          spec:
            properties:
              s: {type: string}
              t: {type: string}
              i: {type: integer}
              f: {type: number}
              b: {type: boolean}
              log-level: {type: string}
              names: {type: array, items: {type: string}}
              tags: {type: object, additionalProperties: {type: string}}
              limits: {type: object, properties: {cpu: {type: string}, disk: {type: object, properties: {size: {type: integer}}}}}
              rules: {type: array, items: {type: object, properties: {port: {type: integer}, from: {type: string}}}}
`

// composing is a Composition in the mode Resources, with these further fields.
func composing(fields string) string {
	return fmt.Sprintf(`{apiVersion: apiextensions.crossplane.io/v1, kind: Composition, metadata: {name: c},
spec: {compositeTypeRef: {apiVersion: example.com/v1, kind: Thing}, %s}}`, fields)
}

func patching(base, patches string) string {
	return composing(fmt.Sprintf("resources: [{name: it, base: {apiVersion: example.net/v1, kind: Part, spec: %s}, patches: [%s]}]", base, patches))
}

// expectSpec tries a Composition with its XRD, where types are known, and without.
func expectSpec(composition, request, want string) {
	GinkgoHelper()
	for _, definition := range []string{thingXRD, ""} {
		Expect(promiseOf(composition, definition).request(request, "{}").object("it")["spec"]).To(like(want))
	}
}

var _ = Describe("a Composition", func() {
	const ready = "conditions: [{type: Ready, status: 'True'}]"

	It("passes values through the composite, and publishes connection details", func() {
		p := promiseOf(testdata("crossplane.yaml"))
		Expect([]string{p.Name, p.crd.Name}).To(HaveExactElements("ledger", "ledgers.example.com"))
		Expect(p.warnings).To(ConsistOf(ContainSubstring("requests have the claim's kind, Ledger"), ContainSubstring("connectionSecretKeys lack admin")))

		const spec = "{region: north, writeConnectionSecretToRef: {name: db}}"
		Expect(p.request(spec, "{}").Waiting).To(HavePrefix("sqlServer waits for privateNetwork"))
		o := p.request(spec, `{privateNetwork: {atProvider: {id: net-7}, `+ready+`}, sqlServer: {atProvider: {host: db.example, port: 5432, state: Up}},
sqlServerSecret: {metadata: {name: u-1-sql, namespace: vault}, data: {attribute.password: b3Blbg==}}}`)
		Expect(o.Failure + o.Waiting + o.Unready).To(BeEmpty())
		Expect(o.object("privateNetwork")).To(HaveKeyWithValue("metadata", And(
			HaveKeyWithValue("name", MatchRegexp(`^shop-private-network-\w{5}$`)), HaveKeyWithValue("labels", like("{troth.dev/composite: u-1}")), HaveLen(2))))
		Expect(o.object("sqlServer")["spec"]).To(like(`
forProvider: {region: north, megabytes: 20480, network: net-7, networkSelector: {matchLabels: {troth.dev/composite: u-1}}}
writeConnectionSecretToRef: {name: u-1-sql, namespace: vault}`))
		Expect(o.Output.Observations).To(ContainElement(And(HaveField("Namespace", "vault"), HaveField("Names", ConsistOf("u-1-sql")))))
		Expect(o.Status.Fields).To(like("{networkID: net-7, address: 'db.example:5432'}"))
		Expect(o.Connection.Name).To(Equal("db"))
		Expect(o.Connection.Data).To(Equal(map[string][]byte{"host": []byte("db.example"), "port": []byte("5432"), "password": []byte("open")}))
	})

	It("writes expressions as a person would", func() {
		Expect(string(run(testdata("crossplane.yaml")).Promises)).To(And(
			ContainSubstring(" region: ${request.spec.region}\n"), ContainSubstring(" megabytes: ${request.spec.gigabytes * 1024}\n"),
			ContainSubstring(" name: ${request.metadata.uid}-sql\n"), ContainSubstring(" network: ${privateNetwork.status.atProvider.id}\n")))
	})

	It("gets an open schema and a warning without its XRD", func() {
		p := promiseOf(patching("{}", ""))
		Expect(p.warnings).To(ConsistOf(HavePrefix("a.yaml: Composition c: spec.compositeTypeRef: the files hold no XRD of Thing")))
		Expect(p.schema().Properties["spec"]).To(like("{type: object, default: {}, x-kubernetes-preserve-unknown-fields: true}"))
	})

	It("keeps a namespaced composite's objects in its namespace", func() {
		Expect(promiseOf(patching("{}", ""), thingXRD).request("{}", "{}").object("it")["metadata"]).To(like("{name: shop-it, namespace: team}"))
	})

	DescribeTable("patches", func(base, patches, request, want string) { expectSpec(patching(base, patches), request, want) },
		Entry("the same field by default", "{}", "{fromFieldPath: spec.s}", "{s: x}", "{s: x}"),
		Entry("over the base", "{s: a, t: b, i: c}", "{fromFieldPath: spec.s}, {fromFieldPath: spec.t}, {fromFieldPath: spec.i}", "{s: x, i: 1}", "{s: x, t: b, i: 1}"),
		Entry("with the last that has a value", "{}", "{fromFieldPath: spec.s}, {fromFieldPath: spec.t, toFieldPath: spec.s}, {fromFieldPath: spec.i, toFieldPath: spec.s}",
			"{s: x, t: z}", "{s: z}"),
		Entry("nothing, not even the parents, without a value", "{keep: {}}",
			"{fromFieldPath: spec.s, toFieldPath: 'spec.a.b[0].c'}, {fromFieldPath: spec.t, toFieldPath: spec.a.d}, {fromFieldPath: spec.t, toFieldPath: spec.keep.t}", "{}", "{keep: {}}"),
		Entry("the parents with one", "{}", "{fromFieldPath: spec.s, toFieldPath: 'spec.a.b[0].c'}, {fromFieldPath: spec.t, toFieldPath: spec.a.d}", "{s: x}", "{a: {b: [{c: x}]}}"),
		Entry("odd keys and indices", "{l: [a]}", `{fromFieldPath: spec.log-level, toFieldPath: 'spec.m[a.b/c]'}, {fromFieldPath: 'spec.names[1]', toFieldPath: 'spec.l[1]'},
  {fromFieldPath: 'spec.names[5]', toFieldPath: 'spec.l[0]'}, {fromFieldPath: "metadata.labels['tier']", toFieldPath: spec.tier}`,
			"{log-level: x, names: [p, q]}", "{m: {a.b/c: x}, l: [a, q], tier: gold}"),
		Entry("from the claim", "{}", "{fromFieldPath: 'metadata.labels[crossplane.io/claim-name]', toFieldPath: spec.a}, {fromFieldPath: spec.claimRef.namespace, toFieldPath: spec.b}",
			"{}", "{a: shop, b: team}"),
		Entry("an object over another", "{limits: {cpu: 1}}", "{fromFieldPath: spec.limits}", "{limits: {disk: {size: 2}}}", "{limits: {disk: {size: 2}}}"),
		Entry("inside what a patch gave", "{}", `{fromFieldPath: spec.limits}, {fromFieldPath: spec.s, toFieldPath: spec.limits.disk.class},
  {fromFieldPath: spec.t, toFieldPath: spec.limits.cpu}, {fromFieldPath: spec.tags}, {fromFieldPath: metadata.name, toFieldPath: spec.tags.Name}`,
			"{limits: {cpu: c, disk: {size: 2}}, s: x}", "{limits: {cpu: c, disk: {size: 2, class: x}}, tags: {Name: shop}}"),
		Entry("each item that has the field", "{l: [{a: 1}, {a: 2}, {b: 3}]}", "{fromFieldPath: spec.i, toFieldPath: 'spec.l[*].a'}", "{i: 7}", "{l: [{a: 7}, {a: 7}, {b: 3}]}"),
		Entry("each item of the request's list", "{}", "{fromFieldPath: spec.rules}, {fromFieldPath: spec.s, toFieldPath: 'spec.rules[*].from'}",
			"{rules: [{port: 1, from: a}, {port: 2}], s: x}", "{rules: [{port: 1, from: x}, {port: 2}]}"),
		Entry("items of the request's list", "{}", `{fromFieldPath: spec.rules}, {fromFieldPath: spec.s, toFieldPath: 'spec.rules[1].from'},
  {fromFieldPath: spec.t, toFieldPath: 'spec.rules[0].from'}, {fromFieldPath: spec.i, toFieldPath: 'spec.rules[3].port'}`,
			"{rules: [{port: 1, from: a}, {port: 2}, {port: 3}], s: x, i: 4}", "{rules: [{port: 1, from: a}, {port: 2, from: x}, {port: 3}, {port: 4}]}"),
		Entry("an item of a list that the request lacks", "{}", `{fromFieldPath: spec.names}, {fromFieldPath: spec.s, toFieldPath: 'spec.names[0]'},
  {fromFieldPath: spec.rules}, {fromFieldPath: spec.t, toFieldPath: 'spec.rules[0].from'}`, "{s: x}", "{names: [x]}"),
		Entry("an item of a list that was appended to", "{names: [a, b]}",
			"{fromFieldPath: spec.names, policy: {mergeOptions: {appendSlice: true}}}, {fromFieldPath: spec.s, toFieldPath: 'spec.names[1]'}", "{names: [c], s: x}", "{names: [a, x, c]}"),
		Entry("a merge that keeps", "{tags: {a: p, b: p}}", "{fromFieldPath: spec.tags, policy: {toFieldPath: MergeObjects}}", "{tags: {b: q, c: q}}", "{tags: {a: p, b: p, c: q}}"),
		Entry("a deep merge that forces", "{limits: {cpu: p, disk: {kind: p}}}", "{fromFieldPath: spec.limits, policy: {toFieldPath: ForceMergeObjects}}",
			"{limits: {cpu: q, disk: {size: 1}}}", "{limits: {cpu: q, disk: {kind: p, size: 1}}}"),
		Entry("a merge of nothing", "{tags: {a: p}}", "{fromFieldPath: spec.tags, policy: {mergeOptions: {keepMapValues: true}}}", "{}", "{tags: {a: p}}"),
		Entry("a list that is appended to", "{names: [a, b]}", "{fromFieldPath: spec.names, policy: {mergeOptions: {appendSlice: true}}}", "{names: [b, c]}", "{names: [a, b, c]}"),
		Entry("two merges", "{}", "{fromFieldPath: spec.tags}, {fromFieldPath: metadata.labels, toFieldPath: spec.tags, policy: {toFieldPath: MergeObjectsAppendArrays}}",
			"{tags: {a: p}}", "{tags: {a: p, tier: gold}}"),
		Entry("a combination only of all its values", "{b: kept}", `
  {type: CombineFromComposite, toFieldPath: spec.a, transforms: [{type: string, string: {type: Convert, convert: ToUpper}}],
   combine: {strategy: string, string: {fmt: '%[2]d-%[1]s'}, variables: [{fromFieldPath: spec.s}, {fromFieldPath: spec.i}]}},
  {type: CombineFromComposite, toFieldPath: spec.b, combine: {strategy: string, string: {fmt: '%s%s'}, variables: [{fromFieldPath: spec.s}, {fromFieldPath: spec.t}]}}`,
			"{s: x, i: 3}", "{a: 3-X, b: kept}"),
		Entry("no expression out of text", "{'${k}': '${HOME}', t: '${A}'}", "{fromFieldPath: spec.t}, {fromFieldPath: spec.s, transforms: [{type: string, string: {fmt: '${%s}'}}]}",
			"{s: '${x}'}", "{'${k}': '${HOME}', t: '${A}', s: '${${x}}'}"),
	)

	DescribeTable("transforms", func(field, value, transforms, want string) {
		composition := patching("{}", fmt.Sprintf("{fromFieldPath: spec.%s, toFieldPath: spec.v, transforms: [%s]}", field, transforms))
		expectSpec(composition, fmt.Sprintf("{%s: %s}", field, value), want)
		expectSpec(composition, "{}", "{}")
	},
		Entry(nil, "s", "b", "{type: map, map: {a: 1, b: {c: [true, 1.5]}}}", "{v: {c: [true, 1.5]}}"),
		Entry(nil, "s", "eu-1", `{type: match, match: {patterns: [{literal: us, result: 1}, {type: regexp, regexp: '^eu-\d', result: two}]}}`, "{v: two}"),
		Entry(nil, "s", "x", "{type: match, match: {patterns: [{literal: us, result: a}]}}", "{}"),
		Entry(nil, "s", "x", "{type: match, match: {patterns: [{literal: us, result: 1}], fallbackValue: 2}}, {type: math, math: {multiply: -3}}", "{v: -6}"),
		Entry(nil, "s", "x", "{type: string, string: {fmt: '%s!'}}, {type: match, match: {patterns: [{literal: us, result: a}], fallbackTo: Input}}", "{v: x!}"),
		Entry(nil, "i", "4000", "{type: math, math: {multiply: 1000}}, {type: string, string: {fmt: '%dMi'}}", "{v: 4000000Mi}"),
		Entry(nil, "f", "1.5", "{type: math, math: {type: Multiply, multiply: 3}}", "{v: 4.5}"),
		Entry(nil, "i", "1", "{type: math, math: {type: ClampMin, clampMin: 5}}", "{v: 5}"),
		Entry(nil, "f", "2.5", "{type: math, math: {type: ClampMax, clampMax: 5}}", "{v: 2.5}"),
		Entry(nil, "s", "abcdef", `{type: string, string: {fmt: '%.3s %[1]q 100%% %[1]x'}}`, `{v: 'abc "abcdef" 100% 616263646566'}`),
		Entry(nil, "i", "7", "{type: string, string: {fmt: '%03d %.1[1]f'}}", "{v: '007 7.0'}"),
		Entry(nil, "s", "a-b-a", "{type: string, string: {type: TrimPrefix, trim: a-}}, {type: string, string: {type: TrimSuffix, trim: b}}", "{v: b-a}"),
		Entry(nil, "s", "'arn:iam::42:x'", `{type: string, string: {type: Regexp, regexp: {match: '(iam)::(\d+)', group: 2}}}`, "{v: '42'}"),
		Entry(nil, "names", "[a, b]", "{type: string, string: {type: Join, join: {separator: ','}}}", "{v: 'a,b'}"),
		Entry(nil, "s", "A.B", "{type: string, string: {type: Replace, replace: {search: ., replace: '-'}}}, {type: string, string: {type: Convert, convert: ToLower}}", "{v: a-b}"),
		Entry(nil, "i", "12", "{type: string, string: {type: Convert, convert: ToBase64}}", "{v: MTI=}"),
		Entry(nil, "s", "aGk=", "{type: string, string: {type: Convert, convert: FromBase64}}", "{v: hi}"),
		Entry(nil, "tags", "{a: b}", "{type: string, string: {type: Convert, convert: ToJson}}", `{v: '{"a":"b"}'}`),
		Entry(nil, "s", "abc", "{type: string, string: {type: Convert, convert: ToSha1}}", "{v: a9993e364706816aba3e25717850c26c9cd0d89d}"),
		Entry(nil, "s", "abc", "{type: string, string: {type: Convert, convert: ToSha256}}, {type: string, string: {fmt: '%.8s'}}", "{v: ba7816bf}"),
		Entry(nil, "s", "abc", "{type: string, string: {type: Convert, convert: ToSha512}}, {type: string, string: {fmt: '%.8s'}}", "{v: ddaf35a1}"),
		Entry(nil, "s", "abc", "{type: string, string: {type: Convert, convert: ToAdler32}}", "{v: '38600999'}"),
		Entry(nil, "s", "'12'", "{type: convert, convert: {toType: int}}", "{v: 12}"),
		Entry(nil, "b", "true", "{type: convert, convert: {toType: string}}", "{v: 'true'}"),
		Entry(nil, "b", "true", "{type: convert, convert: {toType: bool}}, {type: convert, convert: {toType: int64}}", "{v: 1}"),
		Entry(nil, "s", "'True'", "{type: convert, convert: {toType: bool}}", "{v: true}"),
		Entry(nil, "i", "1", "{type: convert, convert: {toType: bool}}", "{v: true}"),
		Entry(nil, "s", "1500m", "{type: convert, convert: {toType: float64, format: quantity}}", "{v: 1.5}"),
		Entry(nil, "s", `'{"a": [1]}'`, "{type: convert, convert: {toType: object, format: json}}", "{v: {a: [1]}}"),
	)

	It("gives a claim's composite a name that one in another namespace lacks", func() {
		p := promiseOf(edited(thingXRD, "/v2", "/v1")+"  claimNames: {kind: Claim, plural: claims}", patching("{}", `{fromFieldPath: metadata.name, toFieldPath: spec.a},
{fromFieldPath: 'metadata.labels[crossplane.io/composite]', toFieldPath: spec.b}, {fromFieldPath: 'metadata.labels[crossplane.io/claim-name]', toFieldPath: spec.c}`))
		Expect(string(p.step.Compose.Resources[0].Template.Raw)).To(ContainSubstring(`"a":"${request.metadata.name}-${random.seededString(5, request.metadata.namespace)}"`))
		unique := MatchRegexp(`^shop-\w{5}$`)
		Expect(p.request("{}", "{}").object("it")["spec"]).To(And(HaveKeyWithValue("a", unique), HaveKeyWithValue("b", unique), HaveKeyWithValue("c", "shop")))
	})

	It("writes a number as text where a built-in kind has text", func() {
		p := promiseOf(thingXRD, composing(`resources: [{name: it, base: {apiVersion: v1, kind: ConfigMap}, patches: [
{fromFieldPath: spec.i, toFieldPath: 'data[a.b]'}, {fromFieldPath: spec.b, toFieldPath: data.b}, {fromFieldPath: spec.f, toFieldPath: metadata.labels.f}]}]`))
		Expect(p.warnings).To(And(HaveLen(3), ContainElement(HavePrefix("b.yaml: Composition c: spec.resources[0]: template.data.b is given a number or a boolean"))))
		Expect(p.request("{i: 7, b: true}", "{}").object("it")["data"]).To(like("{a.b: '7', b: 'true'}"))
		Expect(part(p.request("{f: 1.5}", "{}").object("it"), "metadata", "labels")).To(like("{f: '1.5'}"))
	})

	It("serves each version of its XRD, and stores the one that it composes", func() {
		p := promiseOf(thingXRD+"  - {name: v2, served: true, subresources: {scale: {specReplicasPath: .spec.i}}}", patching("{}", ""))
		Expect(p.crd.Spec.Versions).To(HaveExactElements(HaveField("Storage", true), HaveField("Storage", false)))
		Expect(p.warnings).To(ConsistOf(ContainSubstring("spec.versions[1].subresources.scale: is left out")))
	})

	It("holds back an object whose required value is missing", func() {
		o := promiseOf(patching("{}", "{fromFieldPath: spec.s, policy: {fromFieldPath: Required}}"), thingXRD).request("{}", "{}")
		Expect(o.objects).To(BeEmpty())
		Expect(o.Failure).To(ContainSubstring("set that field in the request"))
	})

	It("fills the environment from defaults, the worker, the composite and other resources", func() {
		p := promiseOf(thingXRD, composing(`mode: Pipeline, pipeline: [
{step: a, functionRef: {name: e}, input: {apiVersion: environmentconfigs.fn.crossplane.io/v1beta1, kind: Input, spec: {
  defaultData: {zone: z1, size: small}, environmentConfigs: [{type: Selector, selector: {matchLabels: [{key: for, valueFromFieldPath: spec.s}]}}]}}},
{step: b, functionRef: {name: p}, input: {apiVersion: pt.fn.crossplane.io/v1beta1, kind: Resources,
  environment: {patches: [{fromFieldPath: spec.t, toFieldPath: zone}, {type: ToCompositeFieldPath, fromFieldPath: size, toFieldPath: status.size}]},
  resources: [
  {name: first, base: {apiVersion: v1, kind: ConfigMap}, patches: [{type: ToEnvironmentFieldPath, fromFieldPath: metadata.name, toFieldPath: first.name}]},
  {name: it, base: {apiVersion: example.net/v1, kind: Part}, patches: [{type: FromEnvironmentFieldPath, fromFieldPath: first.name, toFieldPath: spec.a}]}]}},
{step: c, functionRef: {name: p}, input: {apiVersion: pt.fn.crossplane.io/v1beta1, kind: Resources, resources: [{name: it, patches: [
  {type: CombineFromEnvironment, toFieldPath: spec.b, combine: {strategy: string, string: {fmt: '%s/%s'}, variables: [{fromFieldPath: zone}, {fromFieldPath: size}]}}]}]}}]`))
		o := p.request("{s: x}", "{environment: {metadata: {name: e}, data: {size: large}}}")
		Expect(o.object("it")["spec"]).To(like("{a: shop-first, b: z1/large}"))
		Expect(o.Status.Fields).To(like("{size: large}"))
		Expect(o.Output.Observations).To(ContainElement(HaveField("Selector", like("{matchLabels: {for: x}}"))))
	})

	It("names a v2 composite's Secret", func() {
		secret := func(ref string) string {
			return promiseOf(thingXRD, composing(`pipeline: [{step: a, functionRef: {name: p}, input: {apiVersion: pt.fn.crossplane.io/v1beta1, kind: Resources, `+ref+`
resources: [{name: it, base: {apiVersion: v1, kind: ConfigMap}, connectionDetails: [{name: a, type: FromValue, value: b}]}]}}]`)).request("{s: x}", "{}").Connection.Name
		}
		Expect(secret("")).To(Equal("shop-connection"))
		Expect(secret("writeConnectionSecretToRef: {patches: [{fromFieldPath: spec.s, toFieldPath: name}]},")).To(Equal("x"))
	})

	DescribeTable("is ready", func(checks, met, unmet string) {
		p := promiseOf(composing("resources: [{name: it, base: {apiVersion: example.net/v1, kind: Part}, readinessChecks: [" + checks + "]}]"))
		Expect(p.request("{}", "{it: {"+met+"}}")).To(And(HaveField("Unready", ""), HaveField("Failure", "")))
		if unmet != "" {
			Expect(p.request("{}", "{it: {"+unmet+"}}")).To(And(HaveField("Unready", ContainSubstring("does not meet")), HaveField("Failure", "")))
		}
	},
		Entry("by its condition Ready", "", ready, "other: 1"),
		Entry("by another condition", "{type: MatchCondition, matchCondition: {type: Synced, status: 'False'}}", "conditions: [{type: Synced, status: 'False'}]", ready),
		Entry("by all checks", "{type: MatchInteger, fieldPath: status.i, matchInteger: 2}, {type: MatchTrue, fieldPath: status.a}, {type: MatchFalse, fieldPath: status.b}",
			"i: 2, a: true, b: false", "i: 2, a: true"),
		Entry("by a field's presence", "{type: NonEmpty, fieldPath: 'status.ips[0]'}", "ips: [a]", "ips: []"),
		Entry("by existing", "{type: None}", "", ""),
	)

	DescribeTable("warns", func(patches, warning string) {
		Expect(promiseOf(patching("{}", patches), thingXRD).warnings).To(ConsistOf(HavePrefix("a.yaml: Composition c: spec.resources[0].patches[0]." + warning)))
	},
		Entry(nil, "{fromFieldPath: spec.typo}", "fromFieldPath: spec.typo never has a value"),
		Entry(nil, "{fromFieldPath: status.unset}", "fromFieldPath: status.unset never has a value"),
		Entry(nil, "{type: FromEnvironmentFieldPath, fromFieldPath: a}", "fromFieldPath: nothing before it puts a in the environment"),
	)

	DescribeTable("is refused for a patch", func(patches, problem string) {
		Expect(problems(patching("{l: []}", patches), thingXRD)).To(ConsistOf(HavePrefix("a.yaml: Composition c: spec.resources[0]" + problem)))
	},
		Entry(nil, "{fromFieldPath: spec.s, when: always}", ".patches[0].when: is misspelt"),
		Entry(nil, "{type: Sideways}", ".patches[0].type: Sideways is no type"),
		Entry(nil, "{type: PatchSet, patchSetName: absent}", ".patches[0].patchSetName: no patch set"),
		Entry(nil, "{fromFieldPath: spec..s, toFieldPath: spec.s}", ".patches[0].fromFieldPath: has a stray dot"),
		Entry(nil, "{fromFieldPath: spec.s, toFieldPath: 'spec.l[9999]'}", ".patches[0].toFieldPath: has an index above 1024"),
		Entry(nil, "{fromFieldPath: spec.s, toFieldPath: 'spec.l[*].a'}", ".patches[0].toFieldPath: its wildcard matches no field"),
		Entry(nil, "{fromFieldPath: spec.tags}, {fromFieldPath: spec.s, toFieldPath: 'spec.tags[0]'}", ".patches[1].toFieldPath: has an index into"),
		Entry(nil, "{fromFieldPath: spec.compositionRef.name}", ".patches[0].fromFieldPath: spec.compositionRef.name is Crossplane's own"),
		Entry(nil, "{fromFieldPath: spec.typo, policy: {fromFieldPath: Required}}", ".patches[0].fromFieldPath: is required"),
		Entry(nil, "{fromFieldPath: spec.s, transforms: [{type: string, string: {fmt: '%-8s'}}]}", ".patches[0].transforms[0]: its format's %-8s has no counterpart"),
		Entry(nil, "{fromFieldPath: spec.s, transforms: [{type: math, math: {multiply: 2}}]}", ".patches[0].transforms[0]: takes a number"),
		Entry(nil, "{type: ToCompositeFieldPath, fromFieldPath: status.id, toFieldPath: spec.s}", ".patches[0].toFieldPath: a step sets only a request's status"),
		Entry(nil, "{type: ToCompositeFieldPath, fromFieldPath: status.id}, {fromFieldPath: status.id, toFieldPath: spec.id}", `: gives an invalid template.spec.id: Invalid value: "it": makes a cycle`),
	)

	It("lists every problem", func() {
		Expect(problems(edited(testdata("crossplane.yaml"), "crossplane-contrib-function-auto-ready", "function-kcl", "MatchString", "MatchText", "  claimNames:", "  colour: red\n  claimNames:"))).
			To(ConsistOf(
				HavePrefix("a.yaml: CompositeResourceDefinition xledgers.example.com: spec.colour: is misspelt"),
				HavePrefix("a.yaml: Composition ledger: spec.pipeline[1].functionRef: function-kcl is a program"),
				HavePrefix("a.yaml: Composition ledger: spec.pipeline[0].input.resources[0].readinessChecks[0].type: must be")))
	})

	It("must be the only one of its kind, or the enforced one", func() {
		first, second := patching("{a: 1}", ""), edited(patching("{a: 2}", ""), "name: c", "name: d")
		Expect(problems(thingXRD)).To(ConsistOf(ContainSubstring("the files hold no Composition of Thing.example.com")))
		Expect(problems(thingXRD, first, second)).To(ConsistOf(HavePrefix("c.yaml: Composition d: composes the same kind as c")))
		p := promiseOf(thingXRD+"  enforcedCompositionRef: {name: d}", first, second)
		Expect(p.warnings).To(ConsistOf("b.yaml: Composition c: is left out, as its XRD enforces d"))
		Expect(p.request("{}", "{}").object("it")["spec"]).To(like("{a: 2}"))
	})
})
