package compose

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/pipelines"
)

// assembly puts the files together. An object that is no longer wanted stays in its file until
// everything that referred to it has moved on, or has left the worker.
type assembly struct {
	*evaluation
	byFile  map[string]*resource
	anyHeld bool
	// heirs has a resource of each kind that is held back, and that may come to make any object of it.
	heirs map[schema.GroupKind]*resource
	// dependants are the reverse of the published Needs.
	dependants map[string][]string
	// busy has, for each file that has been looked at, the file at or beyond it that is not at rest, if any.
	busy     map[string]string
	after    state
	types    map[string]api.Observation
	censuses map[string]func(key) *pipelines.Observed
}

func (e *evaluation) assemble() {
	a := &assembly{
		evaluation: e, byFile: map[string]*resource{}, dependants: map[string][]string{}, busy: map[string]string{}, heirs: map[schema.GroupKind]*resource{},
		after: state{Needs: map[string][]string{}, Leaving: map[string][]departure{}},
		types: map[string]api.Observation{}, censuses: map[string]func(key) *pipelines.Observed{},
	}
	for _, r := range e.resources {
		s := e.standings[r]
		if s == nil { // A deletion evaluates none.
			break
		}
		held := !s.excluded && !s.rendered
		if a.byFile[r.file()], a.anyHeld = r, a.anyHeld || held; held && !r.external && (r.isList || !e.before.has(r.file())) {
			a.heirs[r.GroupVersionKind().GroupKind()] = r
		}
	}
	for _, file := range sortedKeys(e.before.Needs) {
		for _, needed := range e.before.Needs[file] {
			a.dependants[needed] = append(a.dependants[needed], file)
		}
	}
	for _, file := range sets.List(sets.KeySet(a.byFile).Union(sets.KeySet(e.before.Files)).Union(sets.KeySet(e.before.Needs))) {
		a.visit(file)
	}
	for _, id := range sortedKeys(a.types) {
		e.next.Observations = append(e.next.Observations, a.types[id])
	}
	if len(a.after.Needs) > 0 {
		text, _ := json.Marshal(a.after) //nolint:errchkjson // It holds only strings.
		e.next.State = string(text)
	}
}

// visit fills in a file, after those that refer to it. It gives the file that keeps what this one needs from going, if any.
func (a *assembly) visit(file string) string {
	if busy, visited := a.busy[file]; visited {
		return busy
	}
	a.busy[file] = "" // Two revisions can refer in opposite directions.
	var beyond string
	for _, dependant := range a.dependants[file] {
		beyond = cmp.Or(beyond, a.visit(dependant))
	}
	r := a.byFile[file]
	objects, dropped, atRest := a.contents(file, r, beyond)
	if len(objects) > 0 {
		a.next.Files[file] = join(objects)
	}

	needs := sets.New[string]()
	// One that is only undecided adds none, or the output would change each time that the answers come and go.
	if r != nil && !a.standings[r].excluded && (a.standings[r].rendered || len(objects) > 0 || len(a.before.Needs[file]) > 0) {
		for _, need := range r.needs {
			needs.Insert(need.file())
		}
	}
	if earlier := a.before.Needs[file]; len(earlier) > 0 && !a.Worker.Hopeless {
		leaving := a.leaving(file, dropped)
		if len(leaving) > 0 {
			a.after.Leaving[file] = leaving
		}
		if !atRest || len(leaving) > 0 || !bytes.Equal(a.next.Files[file], a.before.Files[file]) || !a.applied(objects) {
			a.busy[file] = file
		} else if len(objects) == 0 { // What has no objects passes on the order of those around it.
			a.busy[file] = beyond
		}
		if a.busy[file] != "" {
			needs.Insert(earlier...)
		}
	}
	if len(needs) > 0 {
		a.after.Needs[file] = sets.List(needs)
		for _, o := range objects {
			a.count(o.apiVersion, o.Kind)
		}
	}
	return a.busy[file]
}

// contents gives the objects that a file holds from now on and those that leave it. At rest, it holds only what is wanted.
func (a *assembly) contents(file string, r *resource, beyond string) (objects, dropped []object, atRest bool) {
	// One that another resource now makes has only moved.
	unwanted := slices.DeleteFunc(slices.Clone(a.before.objects(file)), func(o object) bool { return a.owners[o.key] != nil })
	if r != nil {
		s := a.standings[r]
		if !s.excluded && !s.rendered {
			return unwanted, nil, len(unwanted) == 0
		}
		objects = s.objects
	}
	var heir *resource
	for _, o := range unwanted {
		heir = cmp.Or(heir, a.heirs[schema.GroupKind{Group: o.Group, Kind: o.Kind}])
	}
	switch {
	case len(unwanted) == 0:
		return objects, nil, true
	case beyond != "":
		a.Removing = cmp.Or(a.Removing, fmt.Sprintf("%s is removed once the objects of %s have changed or gone", unwanted[0].key, beyond))
	case r == nil && a.anyHeld: // The resource that is held back may be this one, under a new id.
		a.Removing = cmp.Or(a.Removing, fmt.Sprintf("%s is removed once all resources are published", unwanted[0].key))
	case heir != nil:
		a.Removing = cmp.Or(a.Removing, fmt.Sprintf("%s is removed once %s, which may take it over, is published", unwanted[0].key, heir.id))
	default:
		return objects, unwanted, true
	}
	return slices.Concat(objects, unwanted), nil, false
}

// leaving gives a file's former objects that are not known to have left the worker.
func (a *assembly) leaving(file string, dropped []object) []departure {
	leaving := slices.DeleteFunc(slices.Clone(a.before.Leaving[file]), func(d departure) bool {
		find := a.census(d.APIVersion, d.Kind)
		return a.owners[d.key] != nil || find != nil && find(d.key) == nil
	})
	for _, o := range dropped {
		leaving = append(leaving, departure{o.key, o.apiVersion})
	}
	for _, d := range leaving {
		a.count(d.APIVersion, d.Kind)
	}
	return leaving
}

func (a *assembly) applied(objects []object) bool {
	return !slices.ContainsFunc(objects, func(o object) bool {
		find := a.census(o.apiVersion, o.Kind)
		return find == nil || find(o.key) == nil || !find(o.key).Applied
	})
}

// censusID is no resource's id, since it has slashes.
func censusID(apiVersion, kind string) string { return apiVersion + "/" + kind }

// count asks which of its own objects of a kind the worker has.
func (a *assembly) count(apiVersion, kind string) {
	id := censusID(apiVersion, kind)
	a.types[id] = api.Observation{ID: id, APIVersion: apiVersion, Kind: kind, Own: true}
}

// census finds objects in the answer to count, and is nil while there is none.
func (a *assembly) census(apiVersion, kind string) func(key) *pipelines.Observed {
	id := censusID(apiVersion, kind)
	switch answer, answered := a.Worker.Answers[id]; {
	case answer.Problem != "":
		a.fail(fmt.Errorf("the worker cannot report on %s: %s", id, answer.Problem))
	case answered && a.censuses[id] == nil:
		a.censuses[id] = census(answer)
	}
	return a.censuses[id]
}
