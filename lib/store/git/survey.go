package git

import (
	"context"

	"github.com/troth-platform/troth/lib/store"
)

// Check asks the server for leave to push, and pushes nothing. The answer names the tip.
func (s *Store) Check(ctx context.Context) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	x, err := s.open(ctx, receivePack)
	if err != nil {
		s.shortcut = nil
		return s.explain(err)
	}
	x.close()
	if s.heard, s.shortcut = x.tip, x.route; s.heard != s.base.hash {
		s.shortcut = nil
	}
	return nil
}

// Survey gives the files that have changed since the last one. It makes no call unless Check has found that the branch moved.
func (s *Store) Survey(ctx context.Context, _ func() (dirs, files []string)) (store.Survey, error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	survey := store.Survey{Incremental: true, Tokens: make(map[string]string, len(s.touched))}
	if s.touched == nil {
		return survey, nil
	}
	if err := s.catchUp(ctx); err != nil {
		return store.Survey{}, s.explain(err)
	}
	for path := range s.touched {
		survey.Tokens[path] = ""
		if file := s.base.root.find(path); file.isFile() {
			survey.Tokens[path] = file.token()
		}
	}
	s.touched, s.reported = map[string]bool{}, s.base.hash
	return survey, nil
}

// catchUp moves base to the tip, if that was last heard to be elsewhere.
func (s *Store) catchUp(ctx context.Context) error {
	if s.heard == s.base.hash {
		return nil
	}
	tip, err := s.advance(ctx, s.base, interest{})
	if err != nil {
		return err
	}
	if s.touched != nil {
		differences(s.base.root, tip.root, "", func(path string, _ *node) { s.touched[path] = true })
	}
	s.base, s.heard = tip, tip.hash
	return nil
}
