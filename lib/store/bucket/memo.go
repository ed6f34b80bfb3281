package bucket

import (
	"crypto/sha256"
	"maps"
	"sync"
)

// memo remembers which content each object's ETag stood for, so that a change needs no download to compare.
type memo struct {
	mu    sync.Mutex
	byKey map[string]memory
}

type memory struct {
	etag string
	sum  [sha256.Size]byte
}

func (m *memo) note(key, etag string, sum [sha256.Size]byte) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.byKey == nil {
		m.byKey = map[string]memory{}
	}
	m.byKey[key] = memory{etag, sum}
}

// sumOf gives the hash of an object's content, if it still has the ETag that was noted.
func (m *memo) sumOf(key, etag string) (_ [sha256.Size]byte, known bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	noted := m.byKey[key]
	return noted.sum, etag != "" && noted.etag == etag
}

// keepOnly forgets the objects that were not listed.
func (m *memo) keepOnly(listed map[string]string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	maps.DeleteFunc(m.byKey, func(key string, _ memory) bool { return listed[key] == "" })
}
