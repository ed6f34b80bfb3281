package git

import (
	"iter"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
)

type identity struct {
	mode filemode.FileMode
	hash plumbing.Hash
}

// token changes with a file's content, and when it becomes a link or a program.
func (id identity) token() string {
	if id.mode == filemode.Regular {
		return id.hash.String()
	}
	return id.hash.String() + "-" + id.mode.String()
}

// node is a file or a folder. Commits share the nodes that they have in common
// and never modify them, so memory follows the size of the branch and not its history.
// A nil node is one that does not exist.
type node struct {
	identity
	// entries are in the order of their names.
	entries []entry
	content []byte
	extent  extent
	// edits marks a node that belongs to a draft, which may still modify it.
	edits *edits
}

type entry struct {
	name string
	node *node
}

func (e entry) compare(name string) int { return strings.Compare(e.name, name) }

func (n *node) isDir() bool  { return n != nil && n.mode == filemode.Dir }
func (n *node) isFile() bool { return n != nil && n.mode != filemode.Dir }

func (n *node) child(name string) *node {
	if n == nil {
		return nil
	}
	if n.edits != nil {
		if edited, found := n.edits.children[name]; found {
			return edited
		}
	}
	if i, found := slices.BinarySearchFunc(n.entries, name, entry.compare); found {
		return n.entries[i].node
	}
	return nil
}

// list gives a folder's entries, which must not be modified.
func (n *node) list() []entry {
	switch {
	case n == nil:
		return nil
	case n.edits != nil:
		return n.edits.over(n.entries)
	}
	return n.entries
}

// find gives the node at a path below n, or n for an empty path.
func (n *node) find(path string) *node {
	if path == "" {
		return n
	}
	for name := range strings.SplitSeq(path, "/") {
		n = n.child(name)
	}
	return n
}

// below yields the path from n of every file in the folder dir, at any depth.
func (n *node) below(dir string) iter.Seq[string] {
	return func(yield func(string) bool) { n.find(dir).walk(dir+"/", yield) }
}

func (n *node) walk(prefix string, yield func(string) bool) bool {
	for _, e := range n.list() {
		if e.node.isDir() {
			if !e.node.walk(prefix+e.name+"/", yield) {
				return false
			}
		} else if !yield(prefix + e.name) {
			return false
		}
	}
	return true
}

// differences visits each file that is not the same in two folders, with nil for one that has gone.
// It does not enter the folders that they share.
func differences(before, after *node, prefix string, visit func(path string, file *node)) {
	for was, is := before.list(), after.list(); len(was)+len(is) > 0; {
		var old, next entry
		switch {
		case len(is) == 0 || len(was) > 0 && was[0].name < is[0].name:
			old, next.name, was = was[0], was[0].name, was[1:]
		case len(was) == 0 || is[0].name < was[0].name:
			next, is = is[0], is[1:]
		default:
			old, next, was, is = was[0], is[0], was[1:], is[1:]
			if old.node.identity == next.node.identity {
				continue
			}
		}
		path := prefix + next.name
		if next.node.isFile() {
			visit(path, next.node)
		} else if old.node.isFile() {
			visit(path, nil)
		}
		differences(old.node, next.node, path+"/", visit)
	}
}
