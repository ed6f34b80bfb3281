// Package statestore keeps one writer running for each GitStateStore and
// BucketStateStore, reports its health, and lends it to the other controllers.
package statestore

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/store"
)

// Why a store cannot be used, beside a fault of its own.
var (
	// ErrOpening is no failure: subscribers are told once the store is open.
	ErrOpening  = errors.New("is being opened")
	ErrNotFound = errors.New("not found")
)

// Owner is an object that has files in a store.
type Owner struct {
	Kind string
	client.ObjectKey
}

func (o Owner) String() string { return o.Kind + "/" + o.Namespace + "/" + o.Name }

// Subscriber hears about the owners of one kind. Its functions must not block.
type Subscriber struct {
	// Outcome is called when an owner's change is written, has failed or needs repair.
	Outcome func(client.ObjectKey)
	// Store is called when a store is opened or closed, or its health changes.
	Store func(api.StateStoreReference)
}

// Store is an open state store.
type Store struct {
	// Path is the store's spec.path.
	Path string
	// Location identifies the branch or bucket, whatever the credentials.
	Location string

	writer   *store.Writer
	registry *Registry
	viewer   viewer
}

// Health is the writer's.
func (s *Store) Health() store.Health { return s.writer.Health() }

// Put asks for a change, as store.Writer.Put does. It withdraws any that owner has waiting in another store.
func (s *Store) Put(owner Owner, version string, load func() (store.Change, error)) store.Outcome {
	if before, found := s.registry.writers.Swap(owner, s.writer); found && before != s.writer {
		before.(*store.Writer).Forget(owner.String())
	}
	return s.writer.Put(owner.String(), version, load)
}

// Registry holds the open stores.
type Registry struct {
	cache       client.Reader
	subscribers map[string]Subscriber
	// writers maps each Owner to the writer that it last used.
	writers sync.Map

	lock   sync.RWMutex
	stores map[api.StateStoreReference]*entry
}

// entry is a store that is open, or the reason why it is not.
type entry struct {
	// settings is a hash of the spec and credentials.
	settings string
	store    *Store
	stop     func()
	reason   string
	err      error
}

// Subscribe must be called before the manager starts.
func (r *Registry) Subscribe(ownerKind string, subscriber Subscriber) {
	r.subscribers[ownerKind] = subscriber
}

// Lookup gives an open store. Its error names the store and the cause.
func (r *Registry) Lookup(ctx context.Context, ref api.StateStoreReference) (*Store, error) {
	if known := r.entry(ref); known != nil {
		if known.err != nil {
			return nil, fmt.Errorf("%s: %w", ref, known.err)
		}
		return known.store, nil
	}
	var object client.Object = &api.GitStateStore{}
	if ref.Kind == api.BucketStateStoreKind {
		object = &api.BucketStateStore{}
	}
	switch err := r.cache.Get(ctx, client.ObjectKey{Name: ref.Name}, object); {
	case apierrors.IsNotFound(err):
		return nil, fmt.Errorf("%s: %w", ref, ErrNotFound)
	case err != nil:
		return nil, err
	}
	return nil, fmt.Errorf("%s %w", ref, ErrOpening)
}

// Forget stops writing and repairing an owner's files, and leaves them as they are.
func (r *Registry) Forget(owner Owner) {
	if writer, found := r.writers.LoadAndDelete(owner); found {
		writer.(*store.Writer).Forget(owner.String())
	}
}

func (r *Registry) entry(ref api.StateStoreReference) *entry {
	r.lock.RLock()
	defer r.lock.RUnlock()
	return r.stores[ref]
}

// replace ends a store's writer before next, which may be nil, starts another.
func (r *Registry) replace(ref api.StateStoreReference, next func() *entry) {
	if before := r.entry(ref); before != nil && before.stop != nil {
		before.stop()
	}
	var after *entry
	if next != nil {
		after = next()
	}
	r.lock.Lock()
	if after == nil {
		delete(r.stores, ref)
	} else {
		r.stores[ref] = after
	}
	r.lock.Unlock()
	r.storeChanged(ref)
}

func (r *Registry) storeChanged(ref api.StateStoreReference) {
	for _, subscriber := range r.subscribers {
		subscriber.Store(ref)
	}
}

func (r *Registry) outcomeChanged(owner string) {
	parts := strings.SplitN(owner, "/", 3)
	r.subscribers[parts[0]].Outcome(client.ObjectKey{Namespace: parts[1], Name: parts[2]})
}
