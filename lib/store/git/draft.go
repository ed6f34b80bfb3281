package git

import (
	"fmt"
	"maps"
	"slices"
	"sort"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/storage/memory"

	"github.com/troth-platform/troth/lib/store"
	"github.com/troth-platform/troth/lib/store/internal/footprint"
)

// draft is the tree of the next commit. It copies only the folders that it changes.
type draft struct {
	root *node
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
		d.root = with(d.root, path, nil)
	}
	for path, data := range content {
		id := identity{filemode.Regular, plumbing.ComputeHash(plumbing.BlobObject, data)}
		result.Tokens[path] = id.token()
		if old := d.root.find(path); old == nil || old.identity != id {
			d.root = with(d.root, path, &node{identity: id, content: data, fresh: true})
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

// with gives the folder dir with file at path, or with nothing there if file is nil. Folders left empty go too.
func with(dir *node, path string, file *node) *node {
	if !dir.isDir() || !dir.fresh {
		copied := &node{identity: identity{mode: filemode.Dir}, children: map[string]*node{}, fresh: true}
		if dir != nil {
			maps.Copy(copied.children, dir.children)
		}
		dir = copied
	}
	name, rest, nested := strings.Cut(path, "/")
	child := file
	if nested {
		child = with(dir.children[name], rest, file)
	}
	if child == nil || (child.isDir() && len(child.children) == 0) {
		delete(dir.children, name)
	} else {
		dir.children[name] = child
	}
	return dir
}

// seal moves what is fresh at and below n into objects, and gives each folder its hash.
func seal(n *node, objects *memory.Storage) error {
	if !n.fresh {
		return nil
	}
	encoded := &plumbing.MemoryObject{}
	if n.isDir() {
		tree := object.Tree{Entries: make([]object.TreeEntry, 0, len(n.children))}
		for name, child := range n.children {
			if err := seal(child, objects); err != nil {
				return err
			}
			tree.Entries = append(tree.Entries, object.TreeEntry{Name: name, Mode: child.mode, Hash: child.hash})
		}
		sort.Sort(object.TreeEntrySorter(tree.Entries))
		if err := tree.Encode(encoded); err != nil {
			return err
		}
	} else {
		encoded.SetType(plumbing.BlobObject)
		if _, err := encoded.Write(n.content); err != nil {
			return err
		}
	}
	var err error
	n.hash, err = objects.SetEncodedObject(encoded)
	n.content, n.fresh = nil, false
	return err
}
