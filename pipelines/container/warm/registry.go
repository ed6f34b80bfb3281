package warm

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/troth-platform/troth/pipelines"
	"github.com/troth-platform/troth/pipelines/container"
	"github.com/troth-platform/troth/pipelines/container/local/images"
)

const (
	// findingLife is how long a registry's answer, or its failure, is used before a run has it asked again.
	findingLife = time.Minute
	// maxInquiries bounds the pipelines whose registries are asked at once.
	maxInquiries = 16
)

// finding is what the registries say of a pipeline's images.
type finding struct {
	// commands has the images of the containers that have none of their own.
	commands map[string]images.Command
	// why, if set, says why one could not be read.
	why string
}

// inquiry is about one pool's images. Its namespace counts, since the pull Secrets are there.
type inquiry struct {
	finding
	promise  string
	revision pipelines.Revision
	// answered is zero until the first answer.
	answered time.Time
	// waiting is not nil while the registries are being asked.
	waiting sets.Set[pipelines.Owner]
}

// registry reads images' commands in the background.
type registry struct {
	life    context.Context
	cluster Cluster
	wake    func(pipelines.Owner)
	turns   chan struct{}
	maxAge  time.Duration

	lock      sync.Mutex
	inquiries map[poolKey]*inquiry
}

func newRegistry(life context.Context, cluster Cluster, wake func(pipelines.Owner)) *registry {
	return &registry{life: life, cluster: cluster, wake: wake, turns: make(chan struct{}, maxInquiries), maxAge: findingLife, inquiries: map[poolKey]*inquiry{}}
}

// commands gives the last answer, and has an old one renewed. If there is none, the run's owner is woken once there is.
func (g *registry) commands(run *pipelines.Run) (_ finding, answered bool) {
	if !needsRegistry(run) {
		return finding{}, true
	}
	g.lock.Lock()
	defer g.lock.Unlock()
	key := keyOf(run)
	q := g.inquiries[key]
	if q == nil {
		q = &inquiry{promise: run.Owner.Promise, revision: run.Revision}
		g.inquiries[key] = q
	}
	age := time.Since(q.answered)
	if q.waiting == nil && age >= g.maxAge {
		q.waiting = sets.New[pipelines.Owner]()
		go g.ask(q, run)
	}
	// Once a pool's pods have gone, a new one may pull another image under the same tag.
	if answered = age < g.maxAge+boundsOf(run).IdleTimeout; !answered {
		q.waiting.Insert(run.Owner)
	}
	return q.finding, answered
}

func (g *registry) ask(q *inquiry, run *pipelines.Run) {
	g.turns <- struct{}{}
	found := g.inspect(run)
	<-g.turns
	g.lock.Lock()
	defer g.lock.Unlock()
	if found.why != q.why || q.answered.IsZero() {
		q.waiting.Insert(pipelines.Owner{Promise: q.promise})
	}
	for owner := range q.waiting {
		g.wake(owner)
	}
	q.finding, q.answered, q.waiting = found, time.Now(), nil
}

func (g *registry) inspect(run *pipelines.Run) finding {
	found := finding{commands: map[string]images.Command{}}
	keychain, err := g.cluster.PullSecrets(g.life, run.Namespace, container.ServiceAccount(run), run.Pipeline.Spec.ImagePullSecrets)
	for _, c := range run.Pipeline.Spec.Containers {
		if _, known := found.commands[c.Image]; known || len(c.Command) > 0 {
			continue
		}
		if err == nil {
			found.commands[c.Image], err = images.Inspect(g.life, c.Image, keychain)
		}
		if err != nil {
			return finding{why: fmt.Sprintf("container %q has no command, and that of image %q cannot be read for namespace %s: %v; give it a command",
				c.Name, c.Image, run.Namespace, err)}
		}
	}
	return found
}

// obstacle gives the failure of one namespace, and always the same one's.
func (g *registry) obstacle(like *pipelines.Run) (why string, known bool) {
	g.lock.Lock()
	defer g.lock.Unlock()
	id := keyOf(like).id
	for key, q := range g.inquiries {
		if key.id == id && !q.answered.IsZero() {
			why, known = max(why, q.why), true
		}
	}
	return why, known
}

// retain forgets what nobody will ask again, or will only now and then.
func (g *registry) retain(promise string, current pipelines.Revision) {
	g.lock.Lock()
	defer g.lock.Unlock()
	maps.DeleteFunc(g.inquiries, func(_ poolKey, q *inquiry) bool {
		return q.promise == promise && q.revision != current && q.waiting == nil && (current == pipelines.Revision{} || time.Since(q.answered) > g.maxAge)
	})
}
