package git

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"

	"github.com/troth-platform/troth/lib/store/internal/remote"
)

// maxGlanceBytes is where one who reads a single folder stops taking in everyone's commits, and asks for the folder.
const maxGlanceBytes = 2 << 20

// commit is a tip of the branch. The zero value is a branch that does not exist.
type commit struct {
	hash plumbing.Hash
	root *node
	// only, if set, is the one folder that root leads to. The folders above it list nothing else.
	only string
}

// interest is what a fetch is for.
type interest struct {
	content bool
	// dir, if set, is the only folder that will be read.
	dir string
}

// advance gives the branch's tip, and fetches only what known lacks.
func (s *Store) advance(ctx context.Context, known commit, in interest) (commit, error) {
	if known.only != "" && known.only != in.dir {
		known = commit{}
	}
	x, err := s.open(ctx, uploadPack)
	if err != nil {
		return commit{}, err
	}
	defer x.close()
	if x.tip.IsZero() {
		return commit{}, nil
	}
	if x.tip == known.hash {
		return known, nil
	}

	f := fetcher{store: s, session: x, interest: in, tip: x.tip}
	filters := x.offered.Supports(capability.Filter) && x.offered.Supports(capability.Shallow)
	narrows := filters && in.dir != "" && x.offered.Supports(capability.AllowReachableSHA1InWant)
	// After history was rewritten, a server may stumble on our commit or send all that came before.
	// One that offers filters may still ban some. So each way gives way to a plainer one.
	var tip commit
	for _, way := range []struct {
		open  bool
		fetch func(context.Context, commit) (commit, error)
		from  commit
	}{
		{!known.hash.IsZero(), f.since, known},
		{narrows && known.only != "", f.descend, known},
		{narrows, f.descend, commit{}},
		{filters && !in.content, f.outline, commit{}},
		{true, f.whole, commit{}},
	} {
		if !way.open {
			continue
		}
		if tip, err = way.fetch(ctx, way.from); err == nil || ctx.Err() != nil || f.unreachable ||
			way.from.hash.IsZero() && errors.Is(err, errTooLarge) {
			break
		}
	}
	return tip, err
}

// fetcher has the ways to get one commit.
type fetcher struct {
	store *Store
	interest
	tip plumbing.Hash
	// session has given the tip, and serves the first request.
	session *session
	used    bool
	// failed is set while the last request has failed, and unreachable once the server has then stopped answering.
	failed, unreachable bool
}

func (f *fetcher) ask(ctx context.Context, r request) (objects map[plumbing.Hash]rawObject, err error) {
	x := f.session
	if f.used {
		if f.failed || x.route == nil {
			x, err = f.store.open(ctx, uploadPack)
		} else {
			x = x.route.resume(ctx, remote.TransferTimeout)
		}
		if f.unreachable = err != nil; f.unreachable {
			return nil, err
		}
		defer x.close()
	}
	objects, err = x.fetch(r)
	err = x.cause(err)
	if f.used, f.failed = true, err != nil; f.failed {
		x.cancel(err)
	}
	return objects, err
}

func (f *fetcher) load(ctx context.Context, r request, known commit) (commit, error) {
	objects, err := f.ask(ctx, r)
	if err != nil {
		return commit{}, err
	}
	return load(objects, f.tip, known, f.content)
}

// since fetches the commits that came after known.
func (f *fetcher) since(ctx context.Context, known commit) (commit, error) {
	r := request{want: f.tip, after: known.hash, room: maxUpdateBytes}
	if known.only != "" {
		r.room = maxGlanceBytes
	} else if !f.content && f.session.offered.Supports(capability.Filter) {
		r.filter = packp.FilterBlobNone()
	}
	return f.load(ctx, r, known)
}

// outline fetches the tip without the content of its files.
func (f *fetcher) outline(ctx context.Context, known commit) (commit, error) {
	return f.load(ctx, request{want: f.tip, alone: true, filter: packp.FilterBlobNone(), room: maxFetchBytes}, known)
}

func (f *fetcher) whole(ctx context.Context, known commit) (commit, error) {
	return f.load(ctx, request{want: f.tip, alone: true, room: maxFetchBytes}, known)
}

// descend fetches the tip's commit, the list of each folder above dir, and what known lacks of dir.
// It goes a level at a time, since a server may allow no depth but 0.
func (f *fetcher) descend(ctx context.Context, known commit) (commit, error) {
	bare := packp.FilterTreeDepth(0)
	objects, err := f.ask(ctx, request{want: f.tip, alone: true, filter: bare, room: maxFetchBytes})
	if err != nil {
		return commit{}, err
	}
	next, err := rootOf(objects, f.tip)
	if err != nil {
		return commit{}, err
	}
	known.only = f.dir
	before, names := known.root, strings.Split(f.dir, "/")
	for depth := 0; next.mode == filemode.Dir && (before == nil || before.identity != next); depth++ {
		r := request{want: next.hash, room: maxTreeBytes, filter: bare}
		if depth == len(names) {
			if r.filter, r.room = "", maxFetchBytes; before.isDir() {
				r.have = before.hash
			}
		}
		more, err := f.ask(ctx, r)
		if err != nil {
			return commit{}, err
		}
		if maps.Copy(objects, more); depth == len(names) {
			break
		}
		listed, err := decodeTree(objects[next.hash])
		if err != nil {
			return commit{}, err
		}
		before, next = before.child(names[depth]), identity{}
		if i := slices.IndexFunc(listed, func(e object.TreeEntry) bool { return e.Name == names[depth] }); i >= 0 {
			next = identity{listed[i].Mode, listed[i].Hash}
		}
	}
	return load(objects, f.tip, known, true)
}
