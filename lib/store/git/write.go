package git

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/storage/memory"

	"github.com/troth-platform/troth/lib/fence"
	"github.com/troth-platform/troth/lib/store"
)

const (
	// maxPushes is how many races in a row one Write may lose before it reports a failure.
	maxPushes = 10
	// raceJitter grows with each lost race, so that rivals fall out of step.
	raceJitter = 20 * time.Millisecond
)

var errContended = errors.New("other writers keep moving the branch; give the state store a branch of its own")

// Check asks the server for leave to push, and pushes nothing.
func (s *Store) Check(ctx context.Context) error {
	x, err := s.open(ctx, receivePack)
	if err != nil {
		return s.explain(err)
	}
	x.close()
	return nil
}

// List gives tokens from the branch's tip.
func (s *Store) List(ctx context.Context, dirs, files []string) (map[string]string, error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	tip, err := s.advance(ctx, s.base, false)
	if err != nil {
		return nil, s.explain(err)
	}
	s.base, s.reported = tip, tip.hash

	tokens := map[string]string{}
	for _, dir := range dirs {
		for path, file := range tip.root.below(dir) {
			tokens[path] = file.token()
		}
	}
	for _, path := range files {
		if file := tip.root.find(path); file.isFile() {
			tokens[path] = file.token()
		}
	}
	return tokens, nil
}

// Write puts the changes in one commit on top of the branch's tip, or makes none if it holds them already.
func (s *Store) Write(ctx context.Context, changes []store.Change) (store.Report, error) {
	s.writing.Lock()
	defer s.writing.Unlock()

	var last *proposal
	for lost := 0; last == nil || last.failure != nil; lost++ {
		if lost > 1 {
			select {
			case <-ctx.Done():
			case <-time.After(rand.N(time.Duration(lost) * raceJitter)): //nolint:gosec // Jitter is no secret.
			}
		}
		var err error
		if last, err = s.attempt(ctx, changes, last, lost < maxPushes); err != nil {
			return store.Report{}, s.explain(err)
		}
	}
	report := store.Report{Results: last.results, Foreign: last.parent != s.reported}
	s.base, s.reported = last.commit, last.commit.hash
	return report, nil
}

// proposal is a commit on its way to the server. It equals its parent if there is nothing to write.
type proposal struct {
	parent  plumbing.Hash
	commit  commit
	objects *memory.Storage
	results []store.Result
	// failure is why the push seemed to fail. Where the branch went afterwards tells what really happened.
	failure error
}

// attempt makes one push, unless the branch shows that the failed one before it landed or was refused.
func (s *Store) attempt(ctx context.Context, changes []store.Change, failed *proposal, mayPush bool) (*proposal, error) {
	x, err := s.open(ctx, receivePack)
	if err != nil {
		return nil, err
	}
	defer x.close()
	switch {
	case failed == nil:
	case x.tip == failed.commit.hash:
		failed.failure = nil
		return failed, nil
	case x.tip == failed.parent:
		return nil, failed.failure
	case !mayPush:
		return nil, errContended
	}

	if x.tip != s.base.hash {
		tip, err := s.advance(ctx, s.base, false)
		if err != nil {
			return nil, err
		}
		s.base = tip
	}
	p, err := s.propose(changes)
	if err != nil || p.commit.hash == p.parent {
		return p, err
	}
	// The tip was read before this, so the push fails if a later leader has written, however late it arrives.
	if err := fence.Pass(ctx); err != nil {
		return nil, err
	}
	p.failure = x.cause(x.push(&packp.Command{Name: s.branch, Old: p.parent, New: p.commit.hash}, p.objects))
	return p, nil
}

// propose builds the commit that applies changes to the base.
func (s *Store) propose(changes []store.Change) (*proposal, error) {
	p := &proposal{parent: s.base.hash, commit: s.base, objects: memory.NewStorage(), results: make([]store.Result, len(changes))}
	next := draft{root: s.base.root}
	var summaries []string
	for i, change := range changes {
		if p.results[i] = next.apply(change); p.results[i].Changed {
			summaries = append(summaries, change.Summary)
		}
	}
	if len(summaries) > 0 {
		if err := seal(next.root, p.objects); err != nil {
			return nil, err
		}
	}
	// Changes may cancel each other out.
	changed := len(summaries) > 0 && !sameFiles(next.root, s.base.root)
	if changed {
		hash, err := s.sign(next.root, message(summaries), p.objects)
		if err != nil {
			return nil, err
		}
		p.commit = commit{hash: hash, root: next.root}
	}
	for i := range p.results {
		result := &p.results[i]
		result.Changed = result.Changed && changed
		if result.Err == nil && !p.commit.hash.IsZero() {
			result.Revision = p.commit.hash.String()
		}
	}
	return p, nil
}

func sameFiles(next, base *node) bool {
	if base == nil {
		return len(next.children) == 0
	}
	return next.hash == base.hash
}

// sign adds the commit object for root to objects.
func (s *Store) sign(root *node, text string, objects *memory.Storage) (plumbing.Hash, error) {
	author := object.Signature{Name: s.author.Name, Email: s.author.Email, When: time.Now().UTC()}
	next := object.Commit{Author: author, Committer: author, Message: text, TreeHash: root.hash}
	if !s.base.hash.IsZero() {
		next.ParentHashes = []plumbing.Hash{s.base.hash}
	}
	encoded := &plumbing.MemoryObject{}
	if err := next.Encode(encoded); err != nil {
		return plumbing.ZeroHash, err
	}
	return objects.SetEncodedObject(encoded)
}
