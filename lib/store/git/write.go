package git

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"

	"github.com/troth-platform/troth/lib/fence"
	"github.com/troth-platform/troth/lib/store"
)

const (
	// maxPushes is how many races in a row one Write may lose before it reports a failure.
	maxPushes = 10
	// raceJitter grows with each lost race, so that rivals fall out of step.
	raceJitter = 20 * time.Millisecond
	// maxShortcutBytes bounds the pack that is sent without asking for the tip, and so may be sent in vain.
	maxShortcutBytes = 1 << 20

	noThin capability.Capability = "no-thin"
)

var errContended = errors.New("other writers keep moving the branch; give the state store a branch of its own")

// Write puts the changes in one commit on top of the branch's tip, or makes none if it holds them already.
func (s *Store) Write(ctx context.Context, changes []store.Change) (store.Report, error) {
	s.writing.Lock()
	defer s.writing.Unlock()

	last, err := s.attemptAtOnce(ctx, changes)
	for lost := 0; err == nil && (last == nil || !last.landed); lost++ {
		if lost > 1 {
			select {
			case <-ctx.Done():
			case <-time.After(rand.N(time.Duration(lost) * raceJitter)): //nolint:gosec // Jitter is no secret.
			}
		}
		last, err = s.attempt(ctx, changes, last, lost < maxPushes)
	}
	if err != nil {
		s.shortcut = nil
		return store.Report{}, s.explain(err)
	}
	report := store.Report{Results: last.results, Foreign: last.parent != s.reported}
	// Beside a rival, asking for the tip costs less than a push that is refused.
	if report.Foreign && s.touched != nil {
		s.shortcut = nil
	}
	if s.touched == nil {
		s.touched = map[string]bool{}
	}
	for _, path := range last.touched {
		s.touched[path] = true
	}
	s.base, s.heard, s.reported = last.commit, last.commit.hash, last.commit.hash
	return report, nil
}

// proposal is a commit on its way to the server. It equals its parent if there is nothing to write.
type proposal struct {
	parent  plumbing.Hash
	commit  commit
	pack    *packer
	results []store.Result
	touched []string
	// landed is set once the branch is known to be at the commit.
	landed bool
	// failure is why the push seemed to fail. Where the branch went afterwards tells what really happened.
	failure error
}

func (p *proposal) empty() bool { return p.commit.hash == p.parent }

// attemptAtOnce pushes on top of base without asking for the tip, which makes a write one call.
// The server refuses if the branch is elsewhere. It gives nil if it has not even made a proposal.
func (s *Store) attemptAtOnce(ctx context.Context, changes []store.Change) (*proposal, error) {
	if s.shortcut == nil {
		return nil, nil
	}
	p, err := s.propose(changes, s.shortcut.offered)
	if err != nil || p.empty() || p.pack.body.Len() > maxShortcutBytes {
		return p, err
	}
	x := s.shortcut.resume(ctx, s.answerTimeout)
	defer x.close()
	err = s.push(ctx, x, p)
	// What we remember of the server may be at fault, so this is not yet its answer.
	p.failure = nil
	return p, err
}

// attempt asks for the tip and makes one push, unless the tip shows that the push of p, which may be nil, landed or was refused.
func (s *Store) attempt(ctx context.Context, changes []store.Change, p *proposal, mayPush bool) (*proposal, error) {
	x, err := s.open(ctx, receivePack)
	if err != nil {
		return nil, err
	}
	defer x.close()
	s.heard, s.shortcut = x.tip, x.route
	switch {
	case p == nil:
	case x.tip == p.commit.hash:
		p.landed = true
		return p, nil
	case x.tip == p.parent && p.failure != nil:
		return nil, p.failure
	case x.tip == p.parent:
		return p, s.push(ctx, x, p)
	case !mayPush:
		return nil, errContended
	}

	if err := s.catchUp(ctx); err != nil {
		return nil, err
	}
	if p, err = s.propose(changes, x.offered); err != nil {
		return nil, err
	}
	if p.landed = p.empty(); p.landed {
		return p, nil
	}
	return p, s.push(ctx, x, p)
}

// push records in p how it went. Its error is the fence's.
func (s *Store) push(ctx context.Context, x *session, p *proposal) error {
	// The parent was read before this, so the push fails if a later leader has written, however late it arrives.
	if err := fence.Pass(ctx); err != nil {
		return err
	}
	p.failure = x.cause(x.push(&packp.Command{Name: s.branch, Old: p.parent, New: p.commit.hash}, p.pack))
	p.landed = p.failure == nil
	return nil
}

// propose builds the commit that applies changes to the base.
func (s *Store) propose(changes []store.Change, offered *capability.List) (*proposal, error) {
	p := &proposal{parent: s.base.hash, commit: s.base, pack: newPacker(!offered.Supports(noThin)), results: make([]store.Result, len(changes))}
	next := draft{root: s.base.root}
	var summaries []string
	for i, change := range changes {
		if p.results[i] = next.apply(change); p.results[i].Changed {
			summaries = append(summaries, change.Summary)
		}
	}
	seal(next.root, p.pack)
	p.touched = next.touched
	// Changes may cancel each other out.
	changed := len(summaries) > 0 && !sameFiles(next.root, s.base.root)
	if changed {
		hash, err := s.sign(next.root, message(summaries), p.pack)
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
		return len(next.entries) == 0
	}
	return next.hash == base.hash
}

// sign adds the commit object for root to the pack.
func (s *Store) sign(root *node, text string, pack *packer) (plumbing.Hash, error) {
	author := object.Signature{Name: s.author.Name, Email: s.author.Email, When: time.Now().UTC()}
	next := object.Commit{Author: author, Committer: author, Message: text, TreeHash: root.hash}
	if !s.base.hash.IsZero() {
		next.ParentHashes = []plumbing.Hash{s.base.hash}
	}
	encoded := &plumbing.MemoryObject{}
	if err := next.Encode(encoded); err != nil {
		return plumbing.ZeroHash, err
	}
	reader, err := encoded.Reader()
	if err != nil {
		return plumbing.ZeroHash, err
	}
	content, err := io.ReadAll(reader)
	pack.add(plumbing.CommitObject, encoded.Hash(), content)
	return encoded.Hash(), err
}
