package git

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
)

const (
	maxDepth     = 1024
	maxTreeBytes = 64 << 20
)

// loader builds a commit's tree from fetched objects and from the tree before it.
type loader struct {
	objects     map[plumbing.Hash]rawObject
	known       commit
	withContent bool
	// way names the folders down to known.only.
	way []string
	// loaded holds the nodes built so far and, once one was missed, all of known. It has none that is incomplete.
	loaded  map[identity]*node
	indexed bool
	entries int
}

// load gives the commit tip, of which it keeps as much as known does. It fails if any of that is missing.
func load(objects map[plumbing.Hash]rawObject, tip plumbing.Hash, known commit, withContent bool) (commit, error) {
	id, err := rootOf(objects, tip)
	if err != nil {
		return commit{}, err
	}
	l := &loader{objects: objects, known: known, withContent: withContent, loaded: map[identity]*node{}}
	if known.only != "" {
		l.way = strings.Split(known.only, "/")
	}
	root, err := l.load(id, known.root, 0)
	if err != nil {
		return commit{}, fmt.Errorf("read the branch's files: %w", err)
	}
	return commit{hash: tip, root: root, only: known.only}, nil
}

func rootOf(objects map[plumbing.Hash]rawObject, tip plumbing.Hash) (identity, error) {
	var decoded object.Commit
	err := plumbing.ErrObjectNotFound
	if raw, fetched := objects[tip]; fetched {
		err = decoded.Decode(raw.encoded())
	}
	if err != nil {
		return identity{}, fmt.Errorf("read the branch's tip: %w", err)
	}
	return identity{filemode.Dir, decoded.TreeHash}, nil
}

// load gives the node for id, where before is what the known tree has at the same path.
func (l *loader) load(id identity, before *node, depth int) (*node, error) {
	if before != nil && before.identity == id {
		return before, nil
	}
	inside := depth > len(l.way)
	if id.mode == filemode.Submodule || id.mode != filemode.Dir && (!l.withContent || !inside) {
		return &node{identity: id}, nil
	}
	raw, fetched := l.objects[id.hash]
	if !fetched && !l.indexed {
		l.indexed = true
		l.index(l.known.root.find(l.known.only))
	}
	complete := depth >= len(l.way)
	if n := l.loaded[id]; n != nil && complete {
		return n, nil
	}
	if !fetched {
		return nil, plumbing.ErrObjectNotFound
	}

	n := &node{identity: id}
	if id.mode != filemode.Dir {
		n.content = raw.content
	} else if err := l.fill(n, raw, before, depth); err != nil {
		return nil, err
	}
	if complete {
		l.loaded[id] = n
	}
	return n, nil
}

func (l *loader) fill(folder *node, raw rawObject, before *node, depth int) error {
	if depth > maxDepth {
		return fmt.Errorf("folders nest more than %d deep; remove them", maxDepth)
	}
	listed, err := decodeTree(raw)
	if err != nil {
		return err
	}
	if l.entries += len(listed); l.entries > maxEntries {
		return errTooManyFiles
	}
	if depth < len(l.way) {
		listed = slices.DeleteFunc(listed, func(e object.TreeEntry) bool { return e.Name != l.way[depth] })
	}
	folder.entries = make([]entry, len(listed))
	for i, e := range listed {
		child, err := l.load(identity{e.Mode, e.Hash}, before.child(e.Name), depth+1)
		if err != nil {
			return err
		}
		folder.entries[i] = entry{e.Name, child}
	}
	if folder.extent = measure(folder.entries); folder.extent.tooLarge() {
		return errTooManyFiles
	}
	return nil
}

// decodeTree gives a folder's list in the order of names, each of them once.
func decodeTree(raw rawObject) ([]object.TreeEntry, error) {
	if len(raw.content) > maxTreeBytes {
		return nil, fmt.Errorf("the list of one folder takes more than %d MiB; spread its files over several", maxTreeBytes>>20)
	}
	var tree object.Tree
	if err := tree.Decode(raw.encoded()); err != nil {
		return nil, err
	}
	slices.SortStableFunc(tree.Entries, func(a, b object.TreeEntry) int { return strings.Compare(a.Name, b.Name) })
	return slices.CompactFunc(tree.Entries, func(a, b object.TreeEntry) bool { return a.Name == b.Name }), nil
}

// index lets files and folders that have moved be found in the known tree.
func (l *loader) index(n *node) {
	// A file that lies where the one folder should has no content.
	if !n.isDir() {
		return
	}
	l.loaded[n.identity] = n
	for _, e := range n.entries {
		l.loaded[e.node.identity] = e.node
		l.index(e.node)
	}
}
