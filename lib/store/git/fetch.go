package git

import (
	"context"
	"fmt"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
)

const (
	maxDepth     = 1024
	maxTreeBytes = 64 << 20
)

// commit is a tip of the branch. The zero value is a branch that does not exist.
type commit struct {
	hash plumbing.Hash
	root *node
}

// advance gives the branch's tip, and fetches only what known lacks.
func (s *Store) advance(ctx context.Context, known commit, withContent bool) (commit, error) {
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

	room := int64(maxFetchBytes)
	if !known.hash.IsZero() {
		room = maxUpdateBytes
	}
	var tip commit
	objects, err := x.fetch(known.hash, room)
	if err = x.cause(err); err == nil {
		tip, err = (&loader{objects: objects, known: known.root, withContent: withContent}).commit(x.tip)
	}
	if err != nil && !known.hash.IsZero() && ctx.Err() == nil {
		// After history was rewritten, a server may stumble on our commit or send all that came before.
		x.cancel(err)
		return s.advance(ctx, commit{}, withContent)
	}
	return tip, err
}

// loader builds a commit's tree from fetched objects and from the tree before it.
type loader struct {
	objects     map[plumbing.Hash]rawObject
	known       *node
	withContent bool
	// loaded holds the nodes built so far and, once one was missed, all of known.
	loaded  map[identity]*node
	indexed bool
	entries int
}

func (l *loader) commit(hash plumbing.Hash) (commit, error) {
	var tip object.Commit
	err := plumbing.ErrObjectNotFound
	if raw, fetched := l.objects[hash]; fetched {
		err = tip.Decode(raw.encoded())
	}
	if err != nil {
		return commit{}, fmt.Errorf("read the branch's tip: %w", err)
	}
	l.loaded = map[identity]*node{}
	root, err := l.load(identity{filemode.Dir, tip.TreeHash}, l.known, 0)
	if err != nil {
		return commit{}, fmt.Errorf("read the branch's files: %w", err)
	}
	if _, err := measure(root, map[*node]extent{}); err != nil {
		return commit{}, err
	}
	return commit{hash: hash, root: root}, nil
}

// load gives the node for id, where before is what the known tree has at the same path.
func (l *loader) load(id identity, before *node, depth int) (*node, error) {
	if before != nil && before.identity == id {
		return before, nil
	}
	if id.mode == filemode.Submodule || (id.mode != filemode.Dir && !l.withContent) {
		return &node{identity: id}, nil
	}
	raw, fetched := l.objects[id.hash]
	if !fetched && !l.indexed {
		l.indexed = true
		l.index(l.known)
	}
	if n := l.loaded[id]; n != nil {
		return n, nil
	}
	if !fetched {
		return nil, plumbing.ErrObjectNotFound
	}

	n := &node{identity: id}
	var err error
	if id.mode == filemode.Dir {
		n.children, err = l.children(raw.encoded(), before, depth)
	} else {
		n.content = raw.content
	}
	l.loaded[id] = n
	return n, err
}

func (l *loader) children(encoded plumbing.EncodedObject, before *node, depth int) (map[string]*node, error) {
	if depth > maxDepth {
		return nil, fmt.Errorf("folders nest more than %d deep; remove them", maxDepth)
	}
	if encoded.Size() > maxTreeBytes {
		return nil, fmt.Errorf("the list of one folder takes more than %d MiB; spread its files over several", maxTreeBytes>>20)
	}
	var tree object.Tree
	if err := tree.Decode(encoded); err != nil {
		return nil, err
	}
	if l.entries += len(tree.Entries); l.entries > maxEntries {
		return nil, errTooManyFiles
	}
	children := make(map[string]*node, len(tree.Entries))
	for _, entry := range tree.Entries {
		child, err := l.load(identity{entry.Mode, entry.Hash}, before.child(entry.Name), depth+1)
		if err != nil {
			return nil, err
		}
		children[entry.Name] = child
	}
	return children, nil
}

// index lets files and folders that have moved be found in the known tree.
func (l *loader) index(n *node) {
	if n == nil {
		return
	}
	l.loaded[n.identity] = n
	for _, child := range n.children {
		l.index(child)
	}
}
