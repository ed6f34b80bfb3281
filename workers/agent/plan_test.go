package agent

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/runtime/schema"

	troth "github.com/troth-platform/troth/api/troth/v1alpha1"
	"github.com/troth-platform/troth/lib/layout"
)

func TestAgent(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Agent")
}

const (
	settings      = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {a: one}}"
	sameSettings  = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: default, labels: {}, uid: x}, data: {a: one}}"
	otherSettings = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {a: two}}"
	password      = "{apiVersion: v1, kind: Secret, metadata: {name: password}, stringData: {a: hunter2}}"
	team          = "{apiVersion: v1, kind: Namespace, metadata: {name: team}}"
	inTeam        = "{apiVersion: v1, kind: ConfigMap, metadata: {name: member, namespace: team}}"
	roleInTeam    = "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: role, namespace: team}}"
	widgets       = "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.a.io}, spec: {group: a.io, names: {kind: Widget}}}"
	widget        = "{apiVersion: a.io/v1, kind: Widget, metadata: {name: one}}"
	unparsable    = "{"
)

var epoch = time.Unix(1_000_000, 0)

func filesOf(manifests []string) map[string][]byte {
	files := map[string][]byte{}
	for i, content := range manifests {
		files[fmt.Sprintf("%d.yaml", i)] = []byte(content)
	}
	return files
}

func placementOf(id string, manifests ...string) *placement {
	files := filesOf(manifests)
	return newPlacement(layout.NewIndex(id, "ns/"+id, layout.OrderResource, files), files, false, epoch)
}

func definitionOf(manifest string) *definition { return placementOf("id", manifest).objects[0] }

func located(d *definition) ref {
	return d.ref(!d.ref(false).holdsOthers() && d.GetKind() != "ClusterRole")
}

// world is a ledger and its clock. A step changes it as a pull, a pass or a restart would.
type (
	world struct {
		*ledger
		now time.Time
	}
	step func(*world)
)

func after(steps ...step) *world {
	w := &world{newLedger(map[string]*inventory{}), epoch}
	w.observe(map[string]*placement{}, epoch)
	for _, s := range steps {
		s(w)
	}
	return w
}

func pulled(id string, p *placement) step {
	return func(w *world) {
		next := maps.Clone(w.placements)
		if next[id] = p; p == nil {
			delete(next, id)
		}
		w.observe(next, w.now)
	}
}

func lists(id string, manifests ...string) step { return pulled(id, placementOf(id, manifests...)) }

func applies(id string, manifests ...string) step {
	return func(w *world) {
		lists(id, manifests...)(w)
		for _, d := range w.placements[id].objects {
			w.claim(id, located(d), "v1", d.hash)
		}
	}
}

func halfWritten(id string, manifests ...string) step {
	return pulled(id, newPlacement(layout.Index{ID: id}, filesOf(manifests), true, epoch))
}

func removed(id string) step {
	return pulled(id, newPlacement(layout.NewTombstone(id, "ns/"+id, layout.OrderResource, ""), nil, false, epoch))
}

func keepsDropped(id string) step {
	return pulled(id, newPlacement(layout.Index{ID: id, KeepDropped: true}, nil, false, epoch))
}

func loses(id string) step { return pulled(id, nil) }

func lapse(w *world) { w.now = w.now.Add(lapseAfter) }

func restart(w *world) {
	inventories := map[string]*inventory{}
	for id, inventory := range w.inventories {
		inventories[id] = decodeInventory(id, inventory.encode())
	}
	placements := w.placements
	w.ledger = newLedger(inventories)
	w.observe(placements, w.now)
}

var _ = DescribeTable("whether placement b may apply an object",
	func(w *world, wantOwner string, want troth.ReportState) {
		d := w.placements["b"].objects[0]
		owner, f := w.permit("b", located(d), d.hash, w.now)
		Expect(owner).To(Equal(wantOwner))
		Expect(f.state).To(Equal(want))
		if !f.ok() {
			Expect(f.message).To(ContainSubstring("placement ns/" + owner))
		}
	},
	Entry("alone", after(applies("b", settings)), "b", troth.ReportHealthy),
	Entry("first, across a restart", after(applies("b", settings), applies("a", otherSettings), restart), "b", troth.ReportHealthy),
	Entry("second and equal", after(applies("c", settings), applies("b", sameSettings)), "c", troth.ReportHealthy),
	Entry("second and different", after(applies("c", settings), applies("b", otherSettings)), "c", troth.ReportFailed),
	Entry("changed in step with the first", after(applies("a", settings), lists("a", otherSettings), applies("b", otherSettings)), "a", troth.ReportHealthy),
	Entry("once the first has dropped it", after(applies("a", settings), applies("b", otherSettings), lists("a")), "b", troth.ReportHealthy),
	Entry("once the first is removed", after(applies("a", settings), applies("b", otherSettings), removed("a")), "b", troth.ReportHealthy),
	Entry("equal to a first that no longer parses", after(applies("a", settings), applies("b", settings), lists("a", unparsable), restart), "a", troth.ReportHealthy),
	Entry("a Secret whose first definition is unknown", after(applies("a", password), applies("b", password), halfWritten("a"), restart), "a", troth.ReportProgressing),
	Entry("while the first has just lost its index", after(applies("a", settings), applies("b", otherSettings), loses("a")), "a", troth.ReportFailed),
	Entry("long after the first lost its index", after(applies("a", settings), applies("b", otherSettings), loses("a"), lapse), "b", troth.ReportHealthy),
)

var _ = DescribeTable("what becomes of an object that placement a applied",
	func(manifest string, w *world, want action, other string) {
		d := definitionOf(manifest)
		verdict := w.dispose("a", located(d), servedKind(d.Unstructured), w.now)
		Expect(verdict.action).To(Equal(want))
		Expect(verdict.other).To(Equal(other))
	},
	Entry("still listed", settings, after(applies("a", settings), lists("a", sameSettings)), actionKeep, ""),
	Entry("left the files", settings, after(applies("a", settings), lists("a")), actionDelete, ""),
	Entry("left the files while its workflow is under way", settings, after(applies("a", settings), keepsDropped("a")), actionKeep, ""),
	Entry("was kept until a later pipeline listed it", settings, after(applies("a", settings), keepsDropped("a"), lists("b", otherSettings)), actionHandOver, "b"),
	Entry("removed", settings, after(applies("a", settings), removed("a")), actionDelete, ""),
	Entry("index missing", settings, after(applies("a", settings), loses("a"), lapse), actionKeep, ""),
	Entry("half written", settings, after(applies("a", settings), halfWritten("a")), actionKeep, ""),
	Entry("unparsable", settings, after(applies("a", settings), lists("a", team, unparsable)), actionKeep, ""),
	Entry("shared", settings, after(applies("a", settings), applies("b", settings), removed("a")), actionHandOver, "b"),
	Entry("shared by two that are removed", settings, after(applies("a", settings), applies("b", settings), removed("a"), removed("b")), actionDelete, ""),
	Entry("shared with one that lost its index", settings, after(applies("a", settings), applies("b", settings), loses("b"), lapse, removed("a")), actionHandOver, "b"),
	Entry("moved", settings, after(applies("a", settings), lists("a"), lists("b", otherSettings)), actionHandOver, "b"),
	Entry("moving to one that is half written", settings, after(applies("a", settings), lists("a"), halfWritten("b", settings)), actionHandOver, "b"),
	Entry("a Namespace in use", team, after(applies("a", team), lists("b", inTeam), removed("a")), actionWait, "b"),
	Entry("a Namespace that it still uses itself", team, after(applies("a", team, inTeam), applies("a", inTeam)), actionWait, "a"),
	Entry("a Namespace that a cluster-scoped object names", team, after(applies("a", team), applies("b", roleInTeam), removed("a")), actionDelete, ""),
	Entry("a Namespace whose user lost its index long ago", team, after(applies("a", team), applies("b", inTeam), loses("b"), lapse, removed("a")), actionHandOver, "b"),
	Entry("a CRD in use", widgets, after(applies("a", widgets), applies("b", widget), removed("a")), actionWait, "b"),
	Entry("a CRD not in use", widgets, after(applies("a", widgets), applies("b", settings), removed("a")), actionDelete, ""),
)

var _ = DescribeTable("a namespace that is never deleted",
	func(name string) {
		manifest := strings.Replace(team, "team", name, 1)
		w := after(applies("a", manifest), removed("a"))
		Expect(w.dispose("a", located(definitionOf(manifest)), schema.GroupKind{}, w.now).action).To(Equal(actionForget))
	},
	Entry(nil, "default"), Entry(nil, "kube-system"), Entry(nil, systemNamespace),
)

var _ = DescribeTable("how long a resource waits for dependencies",
	func(untried map[string]time.Time, elapsed, want time.Duration) {
		Expect(headStart(placementOf("a", settings), untried, epoch.Add(elapsed))).To(Equal(want))
	},
	Entry("all tried", nil, time.Duration(0), time.Duration(0)),
	Entry("one untried", map[string]time.Time{"d": epoch}, time.Second, dependencyHeadStart-time.Second),
	Entry("one that hangs", map[string]time.Time{"d": epoch}, dependencyHeadStart, time.Duration(0)),
	Entry("one that keeps changing", map[string]time.Time{"d": epoch.Add(time.Hour)}, time.Hour, time.Duration(0)),
)

var _ = It("removes custom resources first, and Namespaces and CRDs last", func() {
	at := func(manifest string) ref { return located(definitionOf(manifest)) }
	custom, builtIn, holders := removalStages([]ref{at(team), at(settings), at(widgets), at(widget), at(roleInTeam)})
	Expect(custom).To(Equal([]ref{at(widget)}))
	Expect(builtIn).To(Equal([]ref{at(settings), at(roleInTeam)}))
	Expect(holders).To(Equal([]ref{at(team), at(widgets)}))
})

var _ = It("never deletes what is listed and never loses track of what exists, in any order of events", func() {
	ids, pool := []string{"a", "b", "c"}, []string{settings, team, inTeam, password}
	for seed := range uint64(100) {
		random, w, exists := rand.New(rand.NewPCG(seed, 0)), after(), map[ref]bool{}
		runPass := func(id string) {
			if !w.placements[id].complete() {
				return
			}
			for _, d := range w.placements[id].objects {
				w.claim(id, located(d), "v1", d.hash)
				exists[located(d)] = true
			}
			for _, r := range w.leftovers(id) {
				switch verdict := w.dispose(id, r, schema.GroupKind{}, w.now); verdict.action {
				case actionHandOver:
					w.handOver(id, verdict.other, r)
				case actionDelete:
					for _, p := range w.placements {
						Expect(p.listed[r]).To(BeNil(), "seed %d deletes %s", seed, r)
					}
					Expect(r.name == "team" && exists[located(definitionOf(inTeam))]).To(BeFalse(), "seed %d", seed)
					delete(exists, r)
				default:
					continue
				}
				w.release(id, r)
			}
		}
		for range 40 {
			id := ids[random.IntN(len(ids))]
			some := []string{pool[random.IntN(len(pool))], pool[random.IntN(len(pool))]}
			[]step{lists(id, some...), lists(id, some[0]), halfWritten(id, some...), removed(id), loses(id), restart}[random.IntN(6)](w)
			runPass(ids[random.IntN(len(ids))])
			for r := range exists {
				Expect(w.claimants[r].Len()).NotTo(BeZero(), "seed %d loses %s", seed, r)
			}
		}
		for range 2 {
			for _, id := range ids {
				removed(id)(w)
				runPass(id)
			}
		}
		Expect(exists).To(BeEmpty(), "seed %d", seed)
		Expect(w.claimants).To(BeEmpty(), "seed %d", seed)
	}
})

var _ = Describe("a saved inventory", func() {
	const format1 = `{"format":1,"placement":"ns/a","objects":[` +
		`{"group":"apps","version":"v1","kind":"Deployment","namespace":"team","name":"web","rank":2,"hash":"abc"}]}`

	It("is read and written in format 1", func() {
		loaded := decodeInventory("x", format1)
		web := ref{schema.GroupKind{Group: "apps", Kind: "Deployment"}, "team", "web"}
		Expect(loaded).To(Equal(&inventory{placement: "ns/a", claims: map[ref]claim{web: {version: "v1", rank: 2, hash: "abc"}}}))
		Expect(loaded.encode()).To(Equal(format1))
	})

	It("says what to do about a later format, or damage", func() {
		Expect(decodeInventory("ConfigMap troth-agent-system/x", `{"format":2,"objects":{}}`).unreadable).To(MatchError(HaveSuffix("upgrade the agent")))
		Expect(decodeInventory("ConfigMap troth-agent-system/x", "").unreadable).To(MatchError(ContainSubstring("troth-agent-system/x")))
	})

	It("holds no hash of a Secret", func() {
		Expect(after(applies("a", password)).inventories["a"].encode()).To(And(ContainSubstring("password"), Not(ContainSubstring("hash"))))
	})
})

var _ = DescribeTable("an object that two placements define differently", func(owner string, serial int, want string) {
	l, r := newLedger(map[string]*inventory{}), located(definitionOf(settings))
	early, late := placementOf("early", settings), placementOf("late", otherSettings)
	early.index.Owner, early.index.Serial, late.index.Owner, late.index.Serial = "shop", 10, owner, int64(serial)
	l.observe(map[string]*placement{"early": early, "late": late}, epoch)
	for _, id := range []string{"early", "late", "early", "late"} {
		l.claim(id, r, "v1", l.placements[id].objects[0].hash)
	}
	Expect(l.owner(r, epoch)).To(Equal(want))

	By("losing the later index, as in a rewind")
	l.observe(map[string]*placement{"early": early}, epoch)
	l.claim("early", r, "v1", early.objects[0].hash)
	Expect(l.owner(r, epoch)).To(Equal(want))
},
	Entry("stays with the first of two requests", "other", 12, "early"),
	Entry("goes to the same request's later output", "shop", 12, "late"),
	Entry("does not go to its earlier output", "shop", 8, "early"),
)
