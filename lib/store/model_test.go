package store_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/troth-platform/troth/lib/store"
)

// model is what a store should settle on: other people's files, with each owner's latest change on top.
type model struct {
	others  map[string][]byte
	changes map[string]store.Change
}

func overlay(content map[string][]byte, change store.Change) {
	maps.DeleteFunc(content, func(path string, _ []byte) bool {
		return slices.Contains(change.Absent, path) ||
			slices.ContainsFunc(change.Dirs, func(dir string) bool { return strings.HasPrefix(path, dir+"/") })
	})
	maps.Copy(content, change.Files)
	maps.Copy(content, change.Markers)
}

func (m *model) files() map[string][]byte {
	content := maps.Clone(m.others)
	for _, change := range m.changes {
		overlay(content, change)
	}
	return content
}

// followModel plays changes, outside edits, outages and restarts. Ginkgo's seed repeats a history.
func followModel(s server, open func() store.Backend) {
	GinkgoHelper()
	const poll = 30 * time.Millisecond
	random := rand.New(rand.NewPCG(uint64(GinkgoRandomSeed()), 0)) //nolint:gosec // Any bits make a seed.
	pick := func(options ...string) string { return options[random.IntN(len(options))] }
	name := func() string { return pick("a", "a.yaml", "sub/a", "sub/deep/b", "sub-b") }
	m := &model{others: map[string][]byte{}, changes: map[string]store.Change{}}

	p := newPlatform(open(), poll)
	stop := p.start()
	settle := func() {
		s.SetDown(false)
		for owner := range m.changes {
			p.written(owner)
		}
		Eventually(s.Files, "2m", poll).Should(Equal(m.files()))
	}

	for range 60 {
		owner := pick("dev/o", "dev/o2", "dev/team/o", "prod/o")
		marker := "index/" + strings.ReplaceAll(owner, "/", "-")
		switch roll := random.IntN(20); {
		case roll < 10:
			change := folder(owner, name(), pick("1", "2", ""), name(), pick("1", "22"))
			change.Markers = files(marker, pick("1", "2"))
			if roll < 2 {
				change = store.Change{Dirs: []string{owner}, Absent: []string{marker}}
			}
			m.changes[owner] = change
			p.want(owner, change)
		case roll < 15:
			path := pick(owner+"/"+name(), marker, "dev/"+name())
			if roll < 12 {
				s.Edit(map[string][]byte{path: nil})
				delete(m.others, path)
			} else {
				m.others[path] = fmt.Append(nil, roll)
				s.Edit(map[string][]byte{path: m.others[path]})
			}
		case roll < 17:
			s.SetDown(roll == 15)
		case roll == 17:
			// A request that was cut off may still reach the server, so the history waits first.
			settle()
			stop()
			p = newPlatform(open(), poll)
			stop = p.start()
			for owner, change := range m.changes {
				p.want(owner, change)
			}
		default:
			settle()
			overlay(m.others, m.changes[owner])
			delete(m.changes, owner)
			p.forget(owner)
			// A repair that was under way has ended once a later change is written.
			p.write("later", store.Change{})
		}
		time.Sleep(time.Duration(random.IntN(15)) * time.Millisecond)
	}
	settle()
}
