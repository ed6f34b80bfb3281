package rules_test

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/troth-platform/troth/controllers/conversion/rules"
)

const (
	toReplicas  = `replicas: "${{'small': 1, 'large': 3}[request.spec.size]}"`
	toSize      = `size: "${request.spec.replicas > 1 ? 'large' : 'small'}"`
	toKnownSize = `size: "${{1: 'small', 3: 'large'}[?request.spec.replicas]}"`
)

func listOf(properties string) string {
	return `{type: array, items: {type: object, properties: {` + properties + `}}}`
}

func fallShort(cause string) OmegaMatcher {
	return WithTransform(rules.ShortfallOf, And(Not(BeNil()), WithTransform((*rules.Shortfall).String, ContainSubstring(cause))))
}

func beWhole(wanted string) OmegaMatcher {
	return And(haveContent(wanted), WithTransform(rules.ShortfallOf, BeNil()))
}

var _ = Describe("A default", func() {
	const chain = `[{from: v1, to: v2, set: {spec: {` + toReplicas + `}}}, {from: v2, to: v1, set: {spec: {` + toSize + `}}}, {from: v2, to: v3}, {from: v3, to: v2}]`
	chained := func() versions {
		return versionsWith(chain, `size: {type: string}`, `replicas: {type: integer, default: 1}`, `replicas: {type: integer, default: 1}`)
	}
	onParent := func() versions {
		return versionsWith(both(`scale: {`+toReplicas+`}`, `size: "${request.spec.scale.replicas > 1 ? 'large' : 'small'}"`),
			`size: {type: string}`, `scale: {type: object, default: {replicas: 1}, properties: {replicas: {type: integer}}}`)
	}

	DescribeTable("does not replace a value that failed to convert, until it is accepted",
		func(made func() versions, storage string) {
			things := made()
			stored := request("v1", `spec: {size: huge}`)
			for range 2 {
				stored = things.defaulted(things.to(storage, things.to("v1", stored)))
				Expect(stored).To(fallShort("no such key: huge"))
				Expect(things.to("v1", stored)).To(beWhole(`spec: {size: huge}`))
			}
			accepted := things.to("v1", edit(stored, `metadata: {annotations: {troth.dev/not-converted: null}}`))
			Expect(accepted).To(beWhole(`spec: {size: small}`))
			Expect(rules.ShortfallOf(things.to(storage, accepted))).To(BeNil())
		},
		Entry("further down a chain", chained, "v3"),
		Entry("of the object around it", onParent, "v2"),
	)

	It("does not clear the mark of a request that is read or written beyond the failure", func() {
		things := chained()
		beyond := things.defaulted(things.to("v3", things.defaulted(things.to("v2", request("v1", `spec: {size: huge}`)))))
		Expect(beyond).To(fallShort("no such key: huge"))
		Expect(rules.MarkedFrom(beyond)).To(Equal("v1"))
		Expect(things.defaulted(things.to("v2", beyond))).To(fallShort("no such key: huge"))
		Expect(things.to("v2", edit(beyond, `spec: {replicas: 9}`))).To(beWhole(`spec: {replicas: 9}`))
	})

	DescribeTable("is no edit",
		func(written, patch, wanted string) {
			things := versionsWith(both(toReplicas, toKnownSize), `size: {type: string, default: small}, team: {type: string}`, `replicas: {type: integer}, team: {type: string}`)
			Expect(things.to("v2", things.defaulted(edit(things.to("v1", request("v2", written)), patch)))).To(beWhole(wanted))
		},
		Entry("of a kept value", `spec: {replicas: 5}`, `spec: {team: b}`, `spec: {replicas: 5, team: b}`),
		Entry("of an absent field", `spec: {}`, `spec: {team: b}`, `spec: {team: b}`),
		Entry("while another value is", `spec: {replicas: 5}`, `spec: {size: large}`, `spec: {replicas: 3}`),
	)

	It("is still read by a rule whose other input is edited", func() {
		things := versionsWith(both(`shape: "${request.spec.cpu}/${request.spec.memory}"`, ``), `cpu: {type: string, default: "1"}, memory: {type: string}`, `shape: {type: string}`)
		written := things.defaulted(edit(things.to("v1", request("v2", `spec: {}`)), `spec: {memory: 2Gi}`))
		Expect(things.to("v2", written)).To(beWhole(`spec: {shape: 1/2Gi}`))
	})
})

var _ = Describe("A value that does not convert", func() {
	const (
		numbers = `ports: {type: array, items: {type: integer}}`
		untyped = `x-kubernetes-preserve-unknown-fields: true`
	)

	DescribeTable("is a failure, and reads back whole",
		func(there, back, v1, v2, written, cause string) {
			things := versionsWith(both(there, back), v1, v2)
			stored := things.defaulted(things.to("v2", request("v1", written)))
			Expect(stored).To(fallShort(cause))
			Expect(things.to("v1", stored)).To(beWhole(written))
		},
		Entry("beside an optional input that is absent", `replicas: "${{'small': 1}[request.spec.size] * (request.spec.?ha.orValue(false) ? 2 : 1)}"`, toSize,
			`size: {type: string}, ha: {type: boolean}`, `replicas: {type: integer, default: 1}`, `spec: {size: huge}`, "no such key: huge"),
		Entry("beside an empty list", `tag: "${request.spec.image.split(':')[1] + string(size(request.spec.ports))}"`, ``,
			`image: {type: string}, `+numbers, `tag: {type: string}`, `spec: {image: pg, ports: []}`, "index out of bounds"),
		Entry("of no declared type", ``, ``, `cpu: {`+untyped+`}`, `cpu: {type: integer, default: 1}`, `spec: {cpu: 2.5}`, "spec.cpu is double where the type is integer"),
		Entry("in an item", ``, ``, `disks: `+listOf(`gb: {`+untyped+`}`), `disks: `+listOf(`gb: {type: integer}`), `spec: {disks: [{gb: big}]}`, "spec.disks.*.gb is string"),
		Entry("within a rule's result", `database: "${dyn(request.spec.db)}"`, ``, `db: {type: object, properties: {port: {type: string}}}`,
			`database: {type: object, properties: {port: {type: integer}}}`, `spec: {db: {port: "5432"}}`, "spec.database.port is string"),
		Entry("under a mistyped key", `ports: "${request.spec.ports.map(p, {'numbr': p})}"`, `ports: "${request.spec.ports.map(p, p.number)}"`,
			numbers, `ports: `+listOf(`number: {type: integer}`), `spec: {ports: [80]}`, "yields spec.ports.*.numbr, which v2 does not have"),
		Entry("outside an enum", ``, ``, `tier: {type: string}`, `tier: {type: string, enum: [gold], default: gold}`, `spec: {tier: Gold}`, "should be one of [gold]"),
		Entry("under a key with dots", ``, ``, `tags: {type: object, additionalProperties: {type: string}}`,
			`tags: {type: object, additionalProperties: {type: string, maxLength: 2}}`, `spec: {tags: {a: ok, a.b: long}}`, "spec.tags.a.b has no value"),
		Entry("in an item that lacks a required field", ``, ``, `users: `+listOf(`name: {type: string}`),
			`users: {type: array, items: {type: object, required: [name], properties: {name: {type: string}}}}`, `spec: {users: [{}]}`, "spec.users[0].name in body is required"),
	)

	DescribeTable("is not",
		func(there, v1, v2, written, wanted string) {
			Expect(versionsWith(both(there, ``), v1, v2).to("v2", request("v1", written))).To(beWhole(wanted))
		},
		Entry("the first item of an empty list", `port: "${request.spec.ports[0]}"`, numbers, `port: {type: integer}`, `spec: {ports: []}`, `spec: {}`),
		Entry("a field that a moved object has at one version only", `database: "${request.spec.db}"`, `db: {type: object, properties: {host: {type: string}, old: {type: string}}}`,
			`database: {type: object, properties: {host: {type: string}}}`, `spec: {db: {host: h, old: o}}`, `spec: {database: {host: h}}`),
		Entry("one that was invalid already", `class: "${request.spec.tier}"`, `tier: {type: string, enum: [gold]}`, `class: {type: string, enum: [gold]}`, `spec: {tier: tin}`, `spec: {class: tin}`),
		Entry("a part of a request that lacks a required field", ``, `db: {type: object, properties: {host: {type: string}}}`,
			`db: {type: object, required: [host], properties: {host: {type: string}}}`, `spec: {db: {}}`, `spec: {db: {}}`),
	)

	It("is not one that its stricter version held before, while that is unchanged", func() {
		things := versionsWith(thereBack, `tier: {type: string}, team: {type: string}`, `tier: {type: string, enum: [gold]}, team: {type: string}`)
		shown := things.to("v1", request("v2", `spec: {tier: tin}`))
		Expect(things.to("v2", edit(shown, `spec: {team: b}`))).To(beWhole(`spec: {tier: tin, team: b}`))
		Expect(things.to("v2", edit(shown, `spec: {tier: lead}`))).To(fallShort("should be one of [gold]"))
	})
})

var _ = Describe("An edit", func() {
	const (
		variable = `name: {type: string}, value: {type: string}`
		secret   = variable + `, secret: {type: string}`
		copied   = `env: "${request.spec.env}"`
	)
	// editedAtV1 gives a request of v2 as it is after the edit.
	editedAtV1 := func(things versions, written, patch string) *unstructured.Unstructured {
		GinkgoHelper()
		return things.to("v2", edit(things.to("v1", request("v2", written)), patch))
	}

	DescribeTable("of a map keeps the order and the fields of the list that it was made of",
		func(patch, wanted string) {
			things := versionsWith(both(`env: "${request.spec.env.map(k, {'name': k, 'value': request.spec.env[k]})}"`, `env: "${request.spec.env.transformMapEntry(i, e, {e.name: e.value})}"`),
				`env: {type: object, additionalProperties: {type: string}}`, `env: `+listOf(secret))
			Expect(editedAtV1(things, `spec: {env: [{name: k, value: "1", secret: s}, {name: a, value: "2"}]}`, `spec: {env: `+patch+`}`)).To(beWhole(`spec: {env: ` + wanted + `}`))
		},
		Entry("that changes an item", `{k: "9"}`, `[{name: k, value: "9", secret: s}, {name: a, value: "2"}]`),
		Entry("that changes another", `{a: "9"}`, `[{name: k, value: "1", secret: s}, {name: a, value: "9"}]`),
		Entry("that removes one", `{a: null}`, `[{name: k, value: "1", secret: s}]`),
		Entry("that adds one", `{z: "3"}`, `[{name: k, value: "1", secret: s}, {name: a, value: "2"}, {name: z, value: "3"}]`),
	)

	DescribeTable("of a filtered list keeps the items that it could not see",
		func(patch, wanted string) {
			things := versionsWith(both(copied, `env: "${request.spec.env.filter(e, has(e.value))}"`), `env: `+listOf(variable), `env: `+listOf(secret))
			Expect(editedAtV1(things, `spec: {env: [{name: pw, secret: s}, {name: a, value: "1"}, {name: b, value: "2"}]}`, `spec: {env: `+patch+`}`)).To(beWhole(`spec: {env: ` + wanted + `}`))
		},
		Entry("that changes an item", `[{name: a, value: "9"}, {name: b, value: "2"}]`, `[{name: pw, secret: s}, {name: a, value: "9"}, {name: b, value: "2"}]`),
		Entry("that empties it", `[]`, `[{name: pw, secret: s}]`),
		Entry("that reorders it", `[{name: b, value: "2"}, {name: a, value: "1"}]`, `[{name: b, value: "2"}, {name: a, value: "1"}, {name: pw, secret: s}]`),
		Entry("but for one whose name it takes", `[{name: pw, value: open}]`, `[{name: pw, value: open}]`),
	)

	It("of a sorted list finds items that have no name", func() {
		things := versionsWith(both(`ports: "${request.spec.ports.map(p, {'number': p})}"`, `ports: "${request.spec.ports.map(p, p.number).sort()}"`),
			`ports: {type: array, items: {type: integer}}`, `ports: `+listOf(`number: {type: integer}, protocol: {type: string}`))
		Expect(editedAtV1(things, `spec: {ports: [{number: 80}, {number: 53, protocol: UDP}]}`, `spec: {ports: [53, 80, 443]}`)).
			To(beWhole(`spec: {ports: [{number: 80}, {number: 53, protocol: UDP}, {number: 443}]}`))
	})

	It("of a list whose items cannot be traced is a failure", func() {
		things := versionsWith(both(copied, `env: "${request.spec.env.filter(e, has(e.value)).map(e, {'name': e.name.upperAscii(), 'value': e.value})}"`), `env: `+listOf(variable), `env: `+listOf(secret))
		Expect(editedAtV1(things, `spec: {env: [{name: pw, secret: s}, {name: a, value: "1"}]}`, `spec: {env: [{name: A, value: "2"}]}`)).To(fallShort("so edit it at v2"))
	})

	DescribeTable("wins over a kept value although the rules derive the same as before",
		func(there, back, v1, v2, written, patch, wanted string) {
			things := versionsWith(both(there, back), v1, v2)
			edited := edit(things.to("v2", request("v1", written)), patch)
			shown := things.to("v1", edited)
			Expect(shown).To(beWhole(wanted))
			Expect(things.to("v2", shown)).To(beWhole(content(edited)))
		},
		Entry("in a field", `replicas: "${{'medium': 2, 'large': 3}[request.spec.size]}"`, toSize, `size: {type: string}`, `replicas: {type: integer}`,
			`spec: {size: medium}`, `spec: {replicas: 50}`, `spec: {size: large}`),
		Entry("in one entry of a map", `pools: "${request.spec.pools.transformMap(k, v, {'medium': 2, 'large': 3}[v])}"`, `pools: "${request.spec.pools.transformMap(k, v, 'large')}"`,
			`pools: {type: object, additionalProperties: {type: string}}`, `pools: {type: object, additionalProperties: {type: integer}}`,
			`spec: {pools: {a: medium, b: medium}}`, `spec: {pools: {b: 50}}`, `spec: {pools: {a: medium, b: large}}`),
		Entry("in one item of a list", `pools: "${request.spec.pools.map(p, {'medium': 2, 'large': 3}[p.size])}"`, `pools: "${request.spec.pools.map(p, {'size': 'large'})}"`,
			`pools: `+listOf(`size: {type: string}, note: {type: string}`), `pools: {type: array, items: {type: integer}}`,
			`spec: {pools: [{size: medium}, {size: medium, note: hi}]}`, `spec: {pools: [2, 50]}`, `spec: {pools: [{size: medium}, {size: large, note: hi}]}`),
	)
})

var _ = Describe("An empty object in a template", func() {
	It("is made where there is none, and empties nothing", func() {
		const fields = `team: {type: string}, limits: {type: object, properties: {cpu: {type: string}}}`
		things := versionsWith(both(`limits: {}`, ``), fields, fields)
		Expect(things.to("v2", request("v1", `spec: {team: a}`))).To(beWhole(`spec: {team: a, limits: {}}`))
		Expect(things.to("v2", request("v1", `spec: {limits: {cpu: "1"}}`))).To(beWhole(`spec: {limits: {cpu: "1"}}`))
		Expect(things.to("v1", request("v2", `spec: {team: a}`))).To(beWhole(`spec: {team: a}`))
	})
})

var _ = Describe("Many fields that one version alone holds", func() {
	stored := func(count int) (versions, string, *unstructured.Unstructured) {
		var properties, values []string
		for i := range count {
			properties, values = append(properties, fmt.Sprintf("f%d: {type: integer}", i)), append(values, fmt.Sprintf("f%d: %[1]d", i))
		}
		things, written := versionsWith(thereBack, strings.Join(properties, ", "), `team: {type: string}`), "spec: {"+strings.Join(values, ", ")+"}"
		return things, written, things.to("v2", request("v1", written))
	}

	It("are kept up to the limit", func() {
		things, written, converted := stored(512)
		Expect(things.to("v1", converted)).To(beWhole(written))
	})

	It("are blamed beyond it", func() {
		_, _, converted := stored(513)
		Expect(converted).To(fallShort("which may hold 512 fields for each version"))
	})
})
