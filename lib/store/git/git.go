// Package git keeps a state store on one branch of a Git repository, over HTTPS
// or SSH. It needs no git program and no disk, and never forces a push.
//
// It speaks the pack protocol through go-git's codecs but on connections of its
// own: go-git's transports cannot abandon an SSH handshake, and hide the
// multi_ack capability on which some servers insist.
package git

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/go-git/go-git/v5/plumbing"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/store"
	"github.com/troth-platform/troth/lib/store/internal/remote"
)

// Store is one branch of a repository. It is safe for concurrent use.
type Store struct {
	server server
	// name is the repository's address without credentials.
	name          string
	branch        plumbing.ReferenceName
	author        api.GitAuthor
	answerTimeout time.Duration

	writing sync.Mutex
	// base is the latest commit that Write or Survey saw, without the content of its files.
	base commit
	// heard is the tip as the server last gave it, which base may be behind.
	heard plumbing.Hash
	// reported is the commit as of which the Writer knows of other people's changes.
	reported plumbing.Hash
	// touched has the paths that anyone has changed since the last Survey. It is nil until there has been a Write.
	touched map[string]bool
	// shortcut is set while the branch can be expected to stay at base, so that a push need not ask first.
	shortcut *route

	reading sync.Mutex
	// checkout is the latest commit that Snapshot saw, with content.
	checkout commit
	latest   *snapshot
	// roaming is set once Snapshot has been asked for a second folder.
	roaming bool
}

var (
	_ store.Backend = (*Store)(nil)
	_ store.Reader  = (*Store)(nil)
)

// Open checks a store's spec and the data of its Secret, and contacts nothing.
// It ignores spec.path: the paths given to the Store start at the repository's root.
func Open(spec api.GitStateStoreSpec, secret map[string][]byte) (*Store, error) {
	s := &Store{
		branch:        plumbing.NewBranchReferenceName(cmp.Or(spec.Branch, "main")),
		author:        api.GitAuthor{Name: cmp.Or(strings.TrimSpace(spec.GitAuthor.Name), "kratix"), Email: spec.GitAuthor.Email},
		answerTimeout: remote.AnswerTimeout,
	}
	if s.branch.Validate() != nil {
		return nil, fmt.Errorf("spec.branch %q is not a name that Git allows; choose another", spec.Branch)
	}
	if strings.ContainsFunc(s.author.Name+s.author.Email, func(r rune) bool { return r == '<' || r == '>' || unicode.IsControl(r) }) {
		return nil, errors.New("spec.gitAuthor holds <, > or a control character, which a commit cannot; remove it")
	}
	address := strings.TrimSpace(spec.URL)
	if address == "" {
		return nil, errors.New("spec.url is empty; set it to the repository's address")
	}

	var err error
	switch method := cmp.Or(spec.AuthMethod, api.AuthBasic); method {
	case api.AuthBasic, api.AuthGitHubApp:
		s.server, s.name, err = newHTTPSServer(address, method, secret, spec.InsecureSkipTLSVerify)
	case api.AuthSSH:
		s.server, s.name, err = newSSHServer(address, secret)
	default:
		err = fmt.Errorf("spec.authMethod must be %s, %s or %s, not %q", api.AuthBasic, api.AuthSSH, api.AuthGitHubApp, method)
	}
	if err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Store) explain(err error) error {
	return fmt.Errorf("repository %s: %w", s.name, remote.Explain(err))
}
