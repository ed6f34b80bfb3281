package store_test

import (
	"context"
	"crypto/sha256"
	"fmt"
	"path"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/troth-platform/troth/lib/layout"
	"github.com/troth-platform/troth/lib/names"
	"github.com/troth-platform/troth/lib/store"
)

func TestStore(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(2 * time.Minute)
	SetDefaultConsistentlyDuration(300 * time.Millisecond)
	RunSpecs(t, "State stores")
}

// files builds a map from paths and contents in turn.
func files(pairs ...string) map[string][]byte {
	result := map[string][]byte{}
	for i := 0; i+1 < len(pairs); i += 2 {
		result[pairs[i]] = []byte(pairs[i+1])
	}
	return result
}

// folder is the change that makes dir hold exactly these names and contents.
func folder(dir string, pairs ...string) store.Change {
	change := store.Change{Dirs: []string{dir}, Files: map[string][]byte{}, Summary: "Update " + dir}
	for name, content := range files(pairs...) {
		change.Files[dir+"/"+name] = content
	}
	return change
}

// platform uses a Writer as reconcilers do: it calls Put when it wants something
// new, and otherwise only when OnOutcome tells it to.
type platform struct {
	*store.Writer

	mu       sync.Mutex
	wanted   map[string]store.Change
	versions map[string]int
	outcomes map[string]store.Outcome
	loads    map[string]int
	healths  []store.Health
}

func newPlatform(backend store.Backend, poll time.Duration) *platform {
	p := &platform{
		wanted: map[string]store.Change{}, versions: map[string]int{},
		outcomes: map[string]store.Outcome{}, loads: map[string]int{},
	}
	p.Writer = store.NewWriter(backend, store.Options{
		PollInterval:  poll,
		RetryInterval: time.Millisecond,
		OnOutcome:     func(owner string) { p.locked(func() { p.reconcile(owner) }) },
		OnHealth:      func() { p.locked(func() { p.healths = append(p.healths, p.Health()) }) },
	})
	return p
}

// start runs the Writer until the spec ends or stop is called.
func (p *platform) start() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { p.Run(ctx) })
	stop = func() {
		cancel()
		running.Wait()
	}
	DeferCleanup(stop)
	return stop
}

func (p *platform) locked(do func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	do()
}

func (p *platform) reconcile(owner string) {
	if change, ok := p.wanted[owner]; ok {
		p.outcomes[owner] = p.Put(owner, fmt.Sprint(p.versions[owner]), func() (store.Change, error) {
			p.loads[owner]++
			return change, nil
		})
	}
}

func (p *platform) want(owner string, change store.Change) {
	p.locked(func() {
		p.wanted[owner] = change
		p.versions[owner]++
		p.reconcile(owner)
	})
}

func (p *platform) forget(owner string) {
	p.locked(func() {
		delete(p.wanted, owner)
		p.Forget(owner)
	})
}

func (p *platform) outcome(owner string) (outcome store.Outcome) {
	p.locked(func() { outcome = p.outcomes[owner] })
	return outcome
}

func (p *platform) loadsOf(owner string) (loads int) {
	p.locked(func() { loads = p.loads[owner] })
	return loads
}

func (p *platform) healthChanges() (count int) {
	p.locked(func() { count = len(p.healths) })
	return count
}

func (p *platform) written(owner string) (outcome store.Outcome) {
	GinkgoHelper()
	Eventually(func() store.Outcome {
		outcome = p.outcome(owner)
		return outcome
	}).WithPolling(time.Millisecond).Should(HaveField("Written", true))
	return outcome
}

func (p *platform) write(owner string, change store.Change) store.Outcome {
	GinkgoHelper()
	p.want(owner, change)
	return p.written(owner)
}

var healthy = Equal(store.Health{Checked: true})

func failing(text string) OmegaMatcher { return HaveField("Err", MatchError(ContainSubstring(text))) }

func destination(number int) string { return fmt.Sprint("clusters/worker-", number) }

// placement is a request's change in the nested layout: a file of 1 KiB, and an index.
func placement(on, number, version int) store.Change {
	name := fmt.Sprint("request-", number)
	var text []byte
	for line := range 14 {
		text = fmt.Appendf(text, "key-%d: %x\n", line, sha256.Sum256(fmt.Append(nil, name, line, version)))
	}
	dir, id := "resources/default/things/"+name+"/render/5058f", names.ID(name)
	own := map[string][]byte{dir + "/object.yaml": text}
	return store.Change{
		Dirs: []string{path.Join(destination(on), dir)}, Files: layout.Under(destination(on), own), Summary: "Update from: " + name,
		Markers: map[string][]byte{path.Join(destination(on), layout.IndexPath(id)): layout.NewIndex(id, "default/"+name, layout.OrderResource, own).Encode()},
	}
}
