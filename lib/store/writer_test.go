package store_test

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/troth-platform/troth/lib/store"
)

// puppet is a store in memory whose timing and failures a spec decides.
type puppet struct {
	mu      sync.Mutex
	content map[string][]byte
	batches [][]string
	checks  int
	// checkErr and writeErr fail whole calls, and refuse fails the changes that have it as their summary.
	checkErr, writeErr error
	refuse             string
	foreign            bool
	// gate, if set, holds each write until it is closed.
	gate chan struct{}
	// surveyGate does so for each survey, after it has looked.
	surveyGate chan struct{}
	surveys    int
}

func (b *puppet) set(change func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change()
}

func (b *puppet) Check(context.Context) (err error) {
	b.set(func() { b.checks, err = b.checks+1, b.checkErr })
	return err
}

func (b *puppet) Survey(ctx context.Context, _ func() (dirs, files []string)) (store.Survey, error) {
	found := store.Survey{Tokens: b.tokens(b.files())}
	var gate chan struct{}
	b.set(func() { b.surveys, gate = b.surveys+1, b.surveyGate })
	if gate != nil {
		select {
		case <-gate:
		case <-ctx.Done():
			return store.Survey{}, ctx.Err()
		}
	}
	return found, nil
}

func (*puppet) tokens(content map[string][]byte) map[string]string {
	tokens := map[string]string{}
	for path, data := range content {
		tokens[path] = "=" + string(data)
	}
	return tokens
}

func (b *puppet) Write(ctx context.Context, changes []store.Change) (store.Report, error) {
	var summaries []string
	for _, change := range changes {
		summaries = append(summaries, change.Summary)
	}
	b.set(func() { b.batches = append(b.batches, summaries) })
	if b.gate != nil {
		select {
		case <-b.gate:
		case <-ctx.Done():
			return store.Report{}, ctx.Err()
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.writeErr != nil {
		return store.Report{}, b.writeErr
	}
	report := store.Report{Foreign: b.foreign}
	for _, change := range changes {
		result := store.Result{Err: errors.New("refused")}
		if change.Summary != b.refuse {
			before := b.tokens(b.content)
			overlay(b.content, change)
			result = store.Result{Changed: !maps.Equal(before, b.tokens(b.content)), Tokens: b.tokens(change.Content())}
		}
		report.Results = append(report.Results, result)
	}
	return report, nil
}

func (b *puppet) files() (content map[string][]byte) {
	b.set(func() { content = maps.Clone(b.content) })
	return content
}

func (b *puppet) writes() (batches [][]string) {
	b.set(func() { batches = slices.Clone(b.batches) })
	return batches
}

// awaitChecks returns once the Writer has checked the store a few more times.
func (b *puppet) awaitChecks() {
	GinkgoHelper()
	checks := func() (count int) {
		b.set(func() { count = b.checks })
		return count
	}
	Eventually(checks).Should(BeNumerically(">", checks()+3))
}

var _ = Describe("a Writer", func() {
	var backend *puppet
	var p *platform
	BeforeEach(func() {
		backend = &puppet{content: files(), refuse: "nothing"}
		p = newPlatform(backend, time.Millisecond)
	})

	It("loads a version once, and remembers nothing of a load that fails", func() {
		p.want("a", folder("a", "file", "1"))
		failure := errors.New("no such chunk")
		for range 2 {
			Expect(p.Put("a", "next", func() (store.Change, error) { return store.Change{}, failure })).To(Equal(store.Outcome{Err: failure}))
		}
		Expect(p.Health().Checked).To(BeFalse())
		p.start()
		p.written("a")
		backend.awaitChecks()
		Expect(p.loadsOf("a")).To(Equal(1))
		Expect(p.healthChanges()).To(Equal(1))
	})

	It("gathers what arrives during a write, and does not take an earlier version for the latest", func() {
		backend.gate = make(chan struct{})
		p.start()
		p.want("a", folder("a", "file", "1"))
		Eventually(backend.writes).Should(HaveLen(1))
		for _, owner := range []string{"b", "dropped", "a", "c", "b"} {
			p.want(owner, folder(owner, "file", "2"))
		}
		p.forget("dropped")

		backend.gate <- struct{}{}
		Eventually(backend.writes).Should(Equal([][]string{{"Update a"}, {"Update a", "Update c", "Update b"}}))
		Expect(p.outcome("a")).To(BeZero())
		close(backend.gate)
		p.written("a")
		Expect(backend.files()).To(Equal(files("a/file", "2", "b/file", "2", "c/file", "2")))
	})

	It("stops in the middle of a write without blaming the store", func() {
		backend.gate = make(chan struct{})
		stop := p.start()
		p.want("a", folder("a", "file", "1"))
		Eventually(backend.writes).Should(HaveLen(1))
		stop()
		Expect(p.Health()).To(healthy)
		Expect(p.outcome("a")).To(BeZero())
	})

	It("keeps a write failure although checks pass, and reports it once", func() {
		backend.writeErr = errors.New("hook declined")
		p.start()
		p.want("a", folder("a", "file", "1"))
		Eventually(func() int { return len(backend.writes()) }).Should(BeNumerically(">", 5))
		Expect(p.outcome("a")).To(failing("hook declined"))
		Expect(p.healthChanges()).To(Equal(2))

		backend.set(func() { backend.writeErr = nil })
		p.written("a")
		Expect(p.Health()).To(healthy)
	})

	It("does not take a write that changed nothing as proof of its rights", func() {
		backend.checkErr = errors.New("read-only")
		p.start()
		p.write("a", folder("a"))
		backend.awaitChecks()
		Expect(p.Health()).To(failing("read-only"))
		Expect(p.healthChanges()).To(Equal(1))
	})

	It("tries a refused change again, and stays healthy", func() {
		backend.refuse = "Update a"
		p.start()
		p.want("a", folder("a", "file", "1"))
		p.write("b", folder("b", "file", "1"))
		Eventually(p.outcome).WithArguments("a").Should(failing("refused"))
		Expect(p.Health()).To(healthy)
		backend.set(func() { backend.refuse = "nothing" })
		p.written("a")
	})

	It("looks for damage as soon as a write meets someone else's", func() {
		p = newPlatform(backend, time.Hour)
		p.start()
		p.write("a", folder("a", "file", "1"))
		backend.set(func() { backend.content, backend.foreign = files(), true })
		p.write("b", folder("b", "file", "1"))
		Eventually(backend.files).Should(Equal(files("a/file", "1", "b/file", "1")))
	})

	It("writes during a slow survey, and does not hold what that found against the write", func() {
		p.start()
		p.write("a", folder("a", "file", "1"))
		gate, before := make(chan struct{}), 0
		backend.set(func() { backend.surveyGate, before = gate, backend.surveys })
		Eventually(func() (surveys int) {
			backend.set(func() { surveys = backend.surveys })
			return surveys
		}).Should(BeNumerically(">", before))

		p.write("a", folder("a", "file", "2"))
		p.write("b", folder("b", "file", "1"))
		close(gate)
		backend.awaitChecks()
		Expect(backend.writes()).To(HaveLen(3))
	})

	It("lets the later of two owners keep a path until it is forgotten", func() {
		p.start()
		p.write("first", folder("shared", "file", "1"))
		p.write("second", folder("shared"))
		backend.awaitChecks()
		Expect(backend.writes()).To(HaveLen(2))
		p.forget("second")
		Eventually(backend.files).Should(Equal(files("shared/file", "1")))
	})

	DescribeTable("refuses a change", func(change store.Change, text string) {
		p.want("a", change)
		Expect(p.outcome("a")).To(failing(text))
	},
		Entry("that owns the root", store.Change{Dirs: []string{""}}, "is empty"),
		Entry("that removes outside the store", store.Change{Absent: []string{"../x"}}, `holds ".."`),
		Entry("with a file in a file", store.Change{Files: files("a", ""), Markers: files("a/b/c", "")}, "both a file and a folder"),
		Entry("with a file at its folder", store.Change{Dirs: []string{"a"}, Files: files("a", "")}, "both a file and a folder"),
		Entry("that writes a path twice", store.Change{Files: files("a", ""), Markers: files("a", "")}, "also a marker"),
		Entry("that removes its marker", store.Change{Markers: files("a", ""), Absent: []string{"a"}}, "written and removed"),
	)
})
