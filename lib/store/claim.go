package store

import (
	"maps"
	"slices"

	"github.com/troth-platform/troth/lib/store/internal/footprint"
)

// claim is what remains of a change once it is written. It is never modified.
type claim struct {
	owner string
	// order rises with each change that is written.
	order  uint64
	dirs   []string
	absent []string
	tokens map[string]string
}

func (c *claim) files() []string {
	return slices.AppendSeq(slices.Clone(c.absent), maps.Keys(c.tokens))
}

// holds tells whether a file is as the claim left it. A file that does not exist has no token.
func (c *claim) holds(path, token string) bool {
	want, wanted := c.tokens[path]
	return want == token && wanted == (token != "")
}

// claims holds what was last written for each owner, and finds those whom a path concerns.
type claims struct {
	byOwner       map[string]*claim
	byDir, byFile byPath
	// last is the order of the latest claim.
	last uint64
}

type byPath map[string][]*claim

func newClaims() claims {
	return claims{byOwner: map[string]*claim{}, byDir: byPath{}, byFile: byPath{}}
}

func (x *claims) add(owner string, change Change, tokens map[string]string) {
	x.drop(owner)
	x.last++
	c := &claim{owner: owner, order: x.last, dirs: change.Dirs, absent: change.Absent, tokens: tokens}
	x.byOwner[owner] = c
	x.byDir.add(c.dirs, c)
	x.byFile.add(c.files(), c)
}

func (x *claims) drop(owner string) {
	if c := x.byOwner[owner]; c != nil {
		delete(x.byOwner, owner)
		x.byDir.drop(c.dirs, c)
		x.byFile.drop(c.files(), c)
	}
}

func (b byPath) add(paths []string, c *claim) {
	for _, path := range paths {
		b[path] = append(b[path], c)
	}
}

func (b byPath) drop(paths []string, c *claim) {
	for _, path := range paths {
		if b[path] = slices.DeleteFunc(b[path], func(other *claim) bool { return other == c }); len(b[path]) == 0 {
			delete(b, path)
		}
	}
}

// around gives few folders, and the files at the root, that hold everything which is claimed.
func (x *claims) around() (dirs, files []string) {
	var index footprint.Index
	index.Add(slices.Collect(maps.Keys(x.byDir)), slices.Collect(maps.Keys(x.byFile)))
	return index.Around()
}

// judge gives the owners whose claims the found tokens contradict, and the tokens that have to be judged again.
//
// A path that two claim is judged for the later alone, or they would undo each other for ever. The earlier may get
// it back, though. A claim that came after asOf may be newer than what was found.
func (x *claims) judge(found map[string]string, asOf uint64) (broken map[string]bool, open map[string]string) {
	broken, open = map[string]bool{}, map[string]string{}
	for path, token := range found {
		var last *claim
		var contradicted bool
		consider := func(concerned []*claim) {
			for _, c := range concerned {
				contradicted = contradicted || !c.holds(path, token)
				if last == nil || c.order > last.order {
					last = c
				}
			}
		}
		consider(x.byFile[path])
		for dir := range footprint.Parents(path) {
			consider(x.byDir[dir])
		}
		if !contradicted {
			continue
		}
		if open[path] = token; last.order <= asOf && !last.holds(path, token) {
			broken[last.owner] = true
		}
	}
	return broken, open
}
