package git

import (
	"iter"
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
	children map[string]*node
	content  []byte
	// fresh marks a node that belongs to a draft, which may still modify it.
	fresh bool
}

func (n *node) isDir() bool  { return n != nil && n.mode == filemode.Dir }
func (n *node) isFile() bool { return n != nil && n.mode != filemode.Dir }

func (n *node) child(name string) *node {
	if n == nil {
		return nil
	}
	return n.children[name]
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

// below yields every file in the folder dir, at any depth, with its path from n.
func (n *node) below(dir string) iter.Seq2[string, *node] {
	return func(yield func(string, *node) bool) {
		prefix := dir
		if dir != "" {
			prefix += "/"
		}
		if folder := n.find(dir); folder != nil {
			folder.walk(prefix, yield)
		}
	}
}

func (n *node) walk(prefix string, yield func(string, *node) bool) bool {
	for name, child := range n.children {
		if child.isDir() {
			if !child.walk(prefix+name+"/", yield) {
				return false
			}
		} else if !yield(prefix+name, child) {
			return false
		}
	}
	return true
}
