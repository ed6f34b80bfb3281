package git

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/troth-platform/troth/lib/store"
	"github.com/troth-platform/troth/lib/store/internal/footprint"
)

// draft is the tree of the next commit. It leaves the tree that it starts from as it is.
type draft struct {
	root *node
	// touched has each path that a change has written or removed, also if a later one undid that.
	touched []string
}

// edits is what a draft has done to a folder's entries. A file's are empty.
type edits struct {
	// before is the folder that it started from, if any.
	before *node
	// children has nil for one that was removed.
	children map[string]*node
	// count is the length of the folder's list.
	count int
}

// over gives entries with the edits made.
func (e *edits) over(entries []entry) []entry {
	merged := make([]entry, 0, e.count)
	for _, name := range slices.Sorted(maps.Keys(e.children)) {
		i, found := slices.BinarySearchFunc(entries, name, entry.compare)
		if merged, entries = append(merged, entries[:i]...), entries[i:]; found {
			entries = entries[1:]
		}
		if child := e.children[name]; child != nil {
			// The name is part of a path, which need not be kept.
			merged = append(merged, entry{strings.Clone(name), child})
		}
	}
	return append(merged, entries...)
}

// apply makes the draft hold a change, or leaves it as it is and says why.
func (d *draft) apply(change store.Change) store.Result {
	content := change.Content()
	doomed := map[string]bool{}
	for _, dir := range change.Dirs {
		for path := range d.root.below(dir) {
			if _, wanted := content[path]; !wanted {
				doomed[path] = true
			}
		}
	}
	for _, path := range change.Absent {
		if d.root.find(path).isFile() {
			doomed[path] = true
		}
	}
	for _, path := range slices.Sorted(maps.Keys(content)) {
		if err := d.obstacle(path, doomed); err != nil {
			return store.Result{Err: err}
		}
	}

	result := store.Result{Changed: len(doomed) > 0, Tokens: make(map[string]string, len(content))}
	for path := range doomed {
		d.set(path, nil)
	}
	for path, data := range content {
		id := identity{filemode.Regular, plumbing.ComputeHash(plumbing.BlobObject, data)}
		result.Tokens[path] = id.token()
		if old := d.root.find(path); old == nil || old.identity != id {
			d.set(path, &node{identity: id, content: data, edits: &edits{}})
			result.Changed = true
		}
	}
	return result
}

// obstacle finds what would have to go to make room for a file, but is not the change's to remove.
func (d *draft) obstacle(file string, doomed map[string]bool) error {
	for dir := range footprint.Parents(file) {
		if d.root.find(dir).isFile() && !doomed[dir] {
			return fmt.Errorf("cannot write %q, because %q is a file in the repository; remove or rename one of them", file, dir)
		}
	}
	for path := range d.root.below(file) {
		if !doomed[path] {
			return fmt.Errorf("cannot write %q, because it is a folder in the repository; remove or rename one of them", file)
		}
	}
	return nil
}

func (d *draft) set(path string, file *node) {
	d.root, d.touched = with(d.root, path, file), append(d.touched, path)
}

// with gives the folder dir with file at path, or with nothing there if file is nil. Folders left empty go too.
func with(dir *node, path string, file *node) *node {
	if !dir.isDir() || dir.edits == nil {
		copied := &node{identity: identity{mode: filemode.Dir}, edits: &edits{children: map[string]*node{}}}
		if dir.isDir() {
			copied.entries, copied.edits.before, copied.edits.count = dir.entries, dir, len(dir.entries)
		}
		dir = copied
	}
	name, rest, nested := strings.Cut(path, "/")
	old, child := dir.child(name), file
	if nested {
		if child = with(old, rest, file); child.edits.count == 0 {
			child = nil
		}
	}
	if old != nil {
		dir.edits.count--
	}
	if dir.edits.children[name] = child; child != nil {
		dir.edits.count++
	}
	return dir
}

// seal moves what the draft made at and below n into a pack, and gives each folder its hash.
func seal(n *node, pack *packer) {
	if n == nil || n.edits == nil {
		return
	}
	if n.isDir() {
		for _, child := range n.edits.children {
			seal(child, pack)
		}
		n.entries = n.list()
		n.hash, n.extent = pack.addTree(n.entries, n.edits.before), measure(n.entries)
	} else {
		pack.add(plumbing.BlobObject, n.hash, n.content)
	}
	n.content, n.edits = nil, nil
}
