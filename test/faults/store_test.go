package faults

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/storage/filesystem"
	. "github.com/onsi/ginkgo/v2"

	"github.com/troth-platform/troth/test/storeserver"
)

const branch = "refs/heads/main"

// state is the store at one moment. A bucket's has no commit.
type state struct {
	commit plumbing.Hash
	files  map[string][]byte
}

// watchedStore is a Git repository or a bucket that takes one write at a time, and shows each to the judge.
type watchedStore struct {
	git    *storeserver.Git
	bucket *storeserver.Bucket
	judge  *judge

	mu sync.Mutex
	// states starts with the empty store, and ends with the present one.
	states []state
	rivals int
}

// intercept puts the traps, and the record, between the programs and the server.
func (s *watchedStore) intercept(t *traps, killManager func()) storeserver.Interceptor {
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		c := call{link: toStore, what: fmt.Sprintf("to store: %s %s", r.Method, r.URL.Path)}
		c.write = r.Method == http.MethodPut || r.Method == http.MethodDelete || strings.HasSuffix(r.URL.Path, "/git-receive-pack")
		if c.write {
			c.actor = manager
		}
		t.serve(w, r, exchange{call: c, kill: killManager, rival: func() { s.addRival("") }, perform: func(w http.ResponseWriter, r *http.Request) {
			if !c.write {
				next.ServeHTTP(w, r)
				return
			}
			defer GinkgoRecover()
			s.mu.Lock()
			defer s.mu.Unlock()
			next.ServeHTTP(w, r)
			if s.git != nil {
				s.readCommits(true)
			} else {
				s.readObject(strings.TrimPrefix(r.URL.Path, "/"+s.bucket.Spec.BucketName+"/"))
			}
		}})
	}
}

func (s *watchedStore) present() state { return s.states[len(s.states)-1] }

func (s *watchedStore) enter(next state, byTroth bool) {
	s.states = append(s.states, next)
	s.judge.storeHolds(next.files, byTroth)
}

func (s *watchedStore) readObject(key string) {
	files := maps.Clone(s.present().files)
	if files[key] = s.bucket.File(key); files[key] == nil {
		delete(files, key)
	}
	s.enter(state{files: files}, true)
}

// readCommits enters each commit that is new on the branch.
func (s *watchedStore) readCommits(byTroth bool) {
	repository := filesystem.NewStorage(osfs.New(s.git.Dir), cache.NewObjectLRUDefault())
	defer repository.Close()
	tip, err := repository.Reference(branch)
	if errors.Is(err, plumbing.ErrReferenceNotFound) {
		return
	}
	succeed(err)
	var added []state
	for at := tip.Hash(); at != s.present().commit && !at.IsZero(); {
		commit, files := must(object.GetCommit(repository, at)), map[string][]byte{}
		succeed(must(commit.Files()).ForEach(func(file *object.File) error {
			content, err := file.Contents()
			files[file.Name] = []byte(content)
			return err
		}))
		added, at = append(added, state{at, files}), append(commit.ParentHashes, plumbing.ZeroHash)[0]
	}
	for _, next := range slices.Backward(added) {
		s.enter(next, byTroth)
	}
}

// edit writes as someone else. A nil content deletes a file.
func (s *watchedStore) edit(changes map[string][]byte) {
	if s.git != nil {
		s.git.Edit(changes)
		s.readCommits(false)
		return
	}
	s.bucket.Edit(changes)
	files := maps.Clone(s.present().files)
	maps.Copy(files, changes)
	maps.DeleteFunc(files, func(_ string, content []byte) bool { return content == nil })
	s.enter(state{files: files}, false)
}

func (s *watchedStore) addRival(folder string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.rivals++
	s.edit(map[string][]byte{fmt.Sprintf("%s%s%d.txt", folder, rivalMark, s.rivals): []byte("not Troth's\n")})
}

// deleteOne tells whether Troth had a file to delete.
func (s *watchedStore) deleteOne(choice int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(s.present().files)), func(name string) bool { return strings.Contains(name, rivalMark) })
	if len(names) > 0 {
		s.edit(map[string][]byte{names[choice%len(names)]: nil})
	}
	return len(names) > 0
}

// rewind takes the store to a state that it has had, and tells whether that differs from the present one.
func (s *watchedStore) rewind(choice int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	// The square favours recent states, which have most to do with the present.
	present, earlier := s.present(), s.states[len(s.states)-1-choice*choice*len(s.states)/1e6]
	if maps.EqualFunc(present.files, earlier.files, bytes.Equal) {
		return false
	}
	switch {
	case s.git == nil:
		changes := map[string][]byte{}
		for name := range present.files {
			changes[name] = nil
		}
		maps.Copy(changes, earlier.files)
		maps.DeleteFunc(changes, func(name string, content []byte) bool {
			return content != nil && bytes.Equal(present.files[name], content)
		})
		s.bucket.Edit(changes)
	case earlier.commit.IsZero():
		s.git.Run("update-ref", "-d", branch)
	default:
		s.git.Run("update-ref", branch, earlier.commit.String())
	}
	s.enter(earlier, false)
	return true
}

// recorded tells whether the record is true to the server.
func (s *watchedStore) recorded() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.git != nil {
		return plumbing.NewHash(s.git.Tip()) == s.present().commit
	}
	return maps.EqualFunc(s.bucket.Files(), s.present().files, bytes.Equal)
}
