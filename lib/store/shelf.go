package store

const (
	// largeChangeBytes is the size from which a change waits its turn without its content.
	largeChangeBytes = 1 << 20
	// maxHeldBytes bounds the large changes that a Writer holds, and so the size of a write. One alone may be larger.
	maxHeldBytes = 96 << 20
)

func (c Change) size() (size int) {
	for _, files := range []map[string][]byte{c.Files, c.Markers} {
		for name, content := range files {
			size += len(name) + len(content)
		}
	}
	return size
}

func (w *wish) large() bool { return w.size >= largeChangeBytes }

// hasRoom tells whether the Writer may hold a wish's content. Small changes never wait for large ones.
func (w *Writer) hasRoom(wanted *wish) bool {
	if !wanted.large() {
		return true
	}
	held := w.reloading
	for _, other := range w.waiting {
		if other.large() {
			held += other.size
		}
	}
	return held == 0 || held+wanted.size <= maxHeldBytes
}

// shelve drops a wish's content, which its owner loads again once there is room.
func (w *Writer) shelve(wanted *wish) {
	wanted.change = Change{}
	delete(w.waiting, wanted.owner)
	w.shelved[wanted.owner] = wanted
}

// recall has the owners of shelved wishes ask again, if they might get room.
func (w *Writer) recall(unpark bool) {
	var owners []string
	w.mu.Lock()
	for owner, wanted := range w.shelved {
		if wanted.parked = wanted.parked && !unpark; !wanted.parked && w.hasRoom(wanted) {
			owners = append(owners, owner)
		}
	}
	w.mu.Unlock()
	for _, owner := range owners {
		w.options.OnOutcome(owner)
	}
}
