// Package footprint works out which paths a series of changes touches, and
// which change has the last word on each.
package footprint

import (
	"iter"
	"maps"
	"slices"
	"strings"
)

// Parents yields the folders above a path, innermost first and without the root.
func Parents(path string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for end := strings.LastIndexByte(path, '/'); end > 0; end = strings.LastIndexByte(path[:end], '/') {
			if !yield(path[:end]) {
				return
			}
		}
	}
}

// Index holds the footprints of a series of changes, numbered from 0. The zero value is empty.
type Index struct {
	dirs, files map[string]int
	count       int
}

// Add appends a change that decides everything below dirs, and each of files.
func (x *Index) Add(dirs, files []string) {
	if x.count == 0 {
		x.dirs, x.files = map[string]int{}, map[string]int{}
	}
	for _, dir := range dirs {
		x.dirs[dir] = x.count
	}
	for _, file := range files {
		x.files[file] = x.count
	}
	x.count++
}

// Last is the number of the last change that decides a file, or -1.
func (x *Index) Last(file string) int {
	last, ok := x.files[file]
	if !ok {
		last = -1
	}
	for dir := range Parents(file) {
		if change, ok := x.dirs[dir]; ok {
			last = max(last, change)
		}
	}
	return last
}

// Exact gives the folders and files that make up the footprints, without those that lie in one of the folders.
func (x *Index) Exact() (dirs, files []string) {
	outermost := func(paths map[string]int) []string {
		return slices.DeleteFunc(slices.Sorted(maps.Keys(paths)), func(path string) bool {
			for dir := range Parents(path) {
				if _, ok := x.dirs[dir]; ok {
					return true
				}
			}
			return false
		})
	}
	return outermost(x.dirs), outermost(x.files)
}

// Around gives few folders that hold all the footprints: the longest common one
// in each top-level folder. It never gives the root, but names the files that lie there.
func (x *Index) Around() (dirs, files []string) {
	common := map[string][]string{}
	include := func(folder []string) {
		known, ok := common[folder[0]]
		if !ok {
			known = folder
		}
		shared := 0
		for shared < min(len(known), len(folder)) && known[shared] == folder[shared] {
			shared++
		}
		common[folder[0]] = known[:shared]
	}
	for dir := range x.dirs {
		include(strings.Split(dir, "/"))
	}
	for file := range x.files {
		if names := strings.Split(file, "/"); len(names) > 1 {
			include(names[:len(names)-1])
		} else {
			files = append(files, file)
		}
	}
	for _, folder := range common {
		dirs = append(dirs, strings.Join(folder, "/"))
	}
	slices.Sort(dirs)
	slices.Sort(files)
	return dirs, files
}
