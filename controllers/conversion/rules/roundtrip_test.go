package rules_test

import (
	"math/rand/v2"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// choices has, for each version of databases, values for each field of the spec.
var choices = map[string]string{
	"v1": `[[size, small, large, huge, ""], [engine, pg, "pg:16", "pg:", "a:b:c", ""], [team, shop, "", "é ${x}"], [legacy, true, false], [note, null, hi],
  [ports, [], [80], [80, 80, 53]], [tags, {}, {a: b}, {a.b/c: d, e: f}], [users, [], [{}], [{name: ann, admin: true}, {name: bob}], [{name: ann}, {name: ann, admin: false}]]]`,
	"v2": `[[replicas, 0, 1, 2, 3, 9007199254740993], [team, shop, web], [zone, north, ""], [tags, {}, {a: c}],
  [engine, {}, {name: pg}, {version: "16"}, {name: "a:b", version: c, tuned: true}, {name: pg, tuned: false}],
  [ports, [], [{number: 53, protocol: UDP}, {number: 53}], [{protocol: TCP}]], [users, [], [{name: ann, role: owner}], [{role: reader}, {name: bob, role: owner}]]]`,
	"v3": `[[replicas, 1, 2, 3], [owner, shop, ""], [extra, {}, {a: {b: [1, null, 1.5]}}]]`,
}

var _ = Describe("Any request", func() {
	const rounds = 300
	var random *rand.Rand
	fields := map[string][][]any{}
	BeforeEach(func() {
		random = rand.New(rand.NewPCG(uint64(GinkgoRandomSeed()), 0))
		for version, values := range choices {
			fields[version] = parse[[][]any](values)
		}
	})

	anyVersion := func() string { return []string{"v1", "v2", "v3"}[random.IntN(3)] }
	// change sets or removes some fields of the spec.
	change := func(target *unstructured.Unstructured, oneIn int) *unstructured.Unstructured {
		spec := target.Object["spec"].(map[string]any)
		for _, field := range fields[target.GroupVersionKind().Version] {
			if random.IntN(oneIn) > 0 {
				continue
			}
			delete(spec, field[0].(string))
			if picked := random.IntN(len(field)); picked > 0 {
				spec[field[0].(string)] = field[picked]
			}
		}
		return target
	}

	It("comes back as it was from any walk through the versions", func() {
		converter := databases()
		for range rounds {
			home := anyVersion()
			original := change(request(home, `{spec: {}, status: {message: Ready}}`), 1)
			original.SetAnnotations(map[string]string{"team": "shop"})
			walked := original
			for range 1 + random.IntN(4) {
				walked = convert(converter, walked, anyVersion())
			}
			back := convert(converter, walked, home)
			Expect(back.Object["spec"]).To(Equal(original.Object["spec"]), "by way of %v", walked)
			Expect(back.Object["status"]).To(Equal(original.Object["status"]))
			Expect(back.GetAnnotations()).To(HaveKeyWithValue("team", "shop"))
		}
	})

	It("reads back as it was last written, whichever versions have edited it", func() {
		converter := databases()
		for range rounds / 3 {
			storage := anyVersion()
			stored := change(request(storage, `spec: {}`), 1)
			for range 4 {
				at := anyVersion()
				written := change(convert(converter, stored, at), 3)
				if written.Object["spec"].(map[string]any)["replicas"] == int64(1) {
					// This is how a writer says that the default is meant, where a rule has failed.
					unstructured.RemoveNestedField(written.Object, "metadata", "annotations", "troth.dev/not-converted")
				}
				stored = convert(converter, written, storage)
				Expect(convert(converter, stored, at).Object["spec"]).To(Equal(written.Object["spec"]), "written as %v\nstored as %v", written, stored)
			}
		}
	})

	Describe("of an API with defaults", func() {
		var things versions
		BeforeEach(func() {
			things = versionsWith(`[{from: v1, to: v2, set: {spec: {`+toReplicas+`}}}, {from: v2, to: v1, set: {spec: {`+toKnownSize+`}}}, {from: v2, to: v3}, {from: v3, to: v2}]`,
				`team: {type: string}, size: {type: string, default: small}, ports: `+listOf(`number: {type: integer}, protocol: {type: string, default: TCP}`),
				`team: {type: string}, replicas: {type: integer}, tier: {type: string, default: standard}, ports: `+listOf(`number: {type: integer}, protocol: {type: string}`),
				`team: {type: string}, replicas: {type: integer, default: 3}, tier: {type: string}, ports: `+listOf(`number: {type: integer}, open: {type: boolean, default: true}`))
			for version, values := range map[string]string{
				"v1": `[[size, small, large, huge], [ports, [], [{number: 80}, {number: 53, protocol: UDP}]]]`,
				"v2": `[[replicas, 1, 3, 5], [tier, standard, gold], [ports, [{number: 80}, {number: 53, protocol: UDP}]]]`,
				"v3": `[[replicas, 1, 3, 5], [tier, standard, gold], [ports, [{number: 80}, {number: 53, open: false}]]]`,
			} {
				fields[version] = parse[[][]any](values)
			}
		})

		It("changes only in the field that is edited, wherever it is stored and edited", func() {
			for range rounds {
				home, storage := anyVersion(), anyVersion()
				original := things.defaulted(change(request(home, `spec: {team: a}`), 1).DeepCopy())
				stored := things.defaulted(things.to(storage, original))
				at := anyVersion()
				written := things.defaulted(edit(things.to(at, stored), `spec: {team: b}`))
				after := things.defaulted(things.to(storage, written))
				Expect(after).To(haveContent(content(edit(stored, `spec: {team: b}`))), "made as %v\nwritten as %v", original, written)
				if at == "v2" && at != home && at != storage {
					// A write in the middle of a chain shows its defaults to the version on the far side.
					continue
				}
				Expect(things.defaulted(things.to(home, after))).To(haveContent(content(edit(original, `spec: {team: b}`))), "made as %v\nstored as %v\nwritten as %v", original, stored, written)
			}
		})
	})
})
