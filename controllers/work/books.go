package work

import (
	"context"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/internal/index"
	"github.com/troth-platform/troth/controllers/internal/loop"
	"github.com/troth-platform/troth/lib/schedule"
)

// books know what every request takes up, including choices that are made and not yet stored.
// Decisions are taken one at a time, so that two cannot both take a Destination's last place.
type books struct {
	cache client.Reader
	waker loop.Waker

	lock   sync.Mutex
	ledger *schedule.Ledger
	// decided has the resource version that each Work's entry follows from. Events up to that one are older than the ledger.
	decided map[client.ObjectKey]string
	// restless are the Works whose decision may change with the fleet, and besides has those of them that wait for each request.
	restless sets.Set[client.ObjectKey]
	besides  map[string]sets.Set[client.ObjectKey]
}

func newBooks(cache client.Reader) *books {
	return &books{cache: cache, decided: map[client.ObjectKey]string{}, restless: sets.New[client.ObjectKey](), besides: map[string]sets.Set[client.ObjectKey]{}}
}

// requestOf names what a Work counts as. One that belongs to no request is one by itself.
func requestOf(work *api.Work) string {
	if owner, owned := index.OwnerOf(work); owned && !owner.IsPromise() {
		return owner.String()
	}
	return client.ObjectKeyFromObject(work).String()
}

func besideOf(work *api.Work) string {
	if requests, _ := index.References(work.Annotations, api.BesideAnnotation, schedule.Tenant(work)); len(requests) > 0 {
		return requests[0].String()
	}
	return ""
}

func entryOf(work *api.Work) schedule.Entry {
	if work.Spec.ResourceName == "" {
		return schedule.Entry{}
	}
	// The Work reports its own unreadable choices.
	choices, _ := schedule.ChoicesOf(work)
	return schedule.Entry{Request: requestOf(work), Choices: choices, Moves: schedule.MovesOf(work)}
}

// decide plans a Work, and counts on the result being stored.
func (b *books) decide(ctx context.Context, work *api.Work, seen schedule.Observed) (schedule.Decision, error) {
	if work.Spec.ResourceName == "" {
		return schedule.Plan(work, seen), nil
	}
	b.lock.Lock()
	defer b.lock.Unlock()
	if err := b.open(ctx); err != nil {
		return schedule.Decision{}, err
	}
	key, request, beside := client.ObjectKeyFromObject(work), requestOf(work), besideOf(work)
	b.ledger.Inform(&seen, key.String(), request, beside)
	decision := schedule.Plan(work, seen)
	b.decided[key] = work.ResourceVersion
	b.enter(ctx, key, schedule.Entry{Request: request, Choices: decision.Choices, Moves: decision.Moves})
	if b.restless.Delete(key); decision.Restless {
		b.restless.Insert(key)
		if beside != "" {
			b.besides[beside] = b.besides[beside].Union(sets.New(key))
		}
	}
	return decision, nil
}

// open fills the ledger before the first decision, for which the watch's first events may be too late.
func (b *books) open(ctx context.Context) error {
	if b.ledger != nil {
		return nil
	}
	var works api.WorkList
	if err := b.cache.List(ctx, &works, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	b.ledger = schedule.NewLedger()
	for i := range works.Items {
		key := client.ObjectKeyFromObject(&works.Items[i])
		b.decided[key] = works.Items[i].ResourceVersion
		b.ledger.Set(key.String(), entryOf(&works.Items[i]))
	}
	return nil
}

// note takes in a Work as it is stored.
func (b *books) note(ctx context.Context, work *api.Work) {
	key := client.ObjectKeyFromObject(work)
	b.lock.Lock()
	defer b.lock.Unlock()
	if order, err := resourceversion.CompareResourceVersion(work.ResourceVersion, b.decided[key]); b.ledger != nil && (err != nil || order > 0) {
		b.decided[key] = work.ResourceVersion
		b.enter(ctx, key, entryOf(work))
	}
}

func (b *books) forget(ctx context.Context, key client.ObjectKey) error {
	b.lock.Lock()
	defer b.lock.Unlock()
	delete(b.decided, key)
	if b.restless.Delete(key); b.ledger != nil {
		b.enter(ctx, key, schedule.Entry{})
	}
	return nil
}

// enter changes the ledger, and wakes the Works that this may let go ahead.
func (b *books) enter(ctx context.Context, key client.ObjectKey, entry schedule.Entry) {
	scarce := func(name string) bool {
		var destination api.Destination
		return b.cache.Get(ctx, client.ObjectKey{Name: name}, &destination, client.UnsafeDisableDeepCopy) == nil &&
			(destination.Spec.Capacity != nil || destination.Spec.Drain != nil)
	}
	homes := b.ledger.Homes(entry.Request, "")
	if freed := b.ledger.Set(key.String(), entry); len(b.restless) > 0 && slices.ContainsFunc(freed, scarce) {
		for waiting := range b.restless {
			b.waker.WakeInTurn(waiting)
		}
	}
	if waiting := b.besides[entry.Request]; len(waiting) > 0 && !homes.Equal(b.ledger.Homes(entry.Request, "")) {
		delete(b.besides, entry.Request)
		for one := range waiting {
			b.waker.Wake(one)
		}
	}
}

func (b *books) isRestless(key client.ObjectKey) bool {
	b.lock.Lock()
	defer b.lock.Unlock()
	return b.restless.Has(key)
}
