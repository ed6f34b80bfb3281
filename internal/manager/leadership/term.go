// Package leadership holds a replica's one term as leader, and keeps it from writing outside that term.
//
// client-go's elector alone does not: it goes on leading while it tries to give
// up the Lease, and knows nothing of the time for which its process was frozen.
package leadership

import (
	"context"
	"errors"
	"os"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/utils/clock"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
)

// addressMark ends the name in a holder's identity. What follows is where it receives uploads.
const addressMark = "@"

// ErrDeposed is final: what the replica remembers may be older than what another leader has written since.
var ErrDeposed = errors.New("this replica has lost the leader's Lease, and stops so that it can start afresh")

// Term is the manager's Lease for an elector. It follows what the elector reads and writes.
type Term struct {
	resourcelock.Interface
	clock clock.PassiveClock
	// trust is how long a renewal counts. The rest of the Lease's duration is for writes that are on their way.
	trust time.Duration
	over  chan struct{}

	lock sync.Mutex
	// until is zero before the replica has led.
	until  time.Time
	ended  bool
	holder string
	// renewed and replaced are closed, and made anew, when until or holder changes.
	renewed, replaced chan struct{}
}

// New gives the Term of a replica that receives uploads at address, which may be empty.
func New(config *rest.Config, address string, renewDeadline time.Duration) (*Term, error) {
	name, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	config = rest.AddUserAgent(rest.CopyConfig(config), "leader-election")
	// One call that hangs must not use up the deadline.
	config.Timeout = max(renewDeadline/2, time.Second)
	leases, err := coordinationclient.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	identity := name + "_" + string(uuid.NewUUID())
	if address != "" {
		identity += addressMark + address
	}
	return over(&resourcelock.LeaseLock{
		LeaseMeta: metav1.ObjectMeta{Namespace: api.SystemNamespace, Name: api.ManagerLease},
		Client:    leases, LockConfig: resourcelock.ResourceLockConfig{Identity: identity},
	}, clock.RealClock{}, renewDeadline), nil
}

func over(lease resourcelock.Interface, now clock.PassiveClock, trust time.Duration) *Term {
	return &Term{Interface: lease, clock: now, trust: trust, over: make(chan struct{}), renewed: make(chan struct{}), replaced: make(chan struct{})}
}

// Get implements resourcelock.Interface.
func (t *Term) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	record, raw, err := t.Interface.Get(ctx)
	if err == nil {
		t.see(record.HolderIdentity)
	} else if apierrors.IsNotFound(err) {
		t.see("")
	}
	return record, raw, err
}

// Create implements resourcelock.Interface.
func (t *Term) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return t.write(ctx, record, t.Interface.Create)
}

// Update implements resourcelock.Interface.
func (t *Term) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return t.write(ctx, record, t.Interface.Update)
}

func (t *Term) write(ctx context.Context, record resourcelock.LeaderElectionRecord, send func(context.Context, resourcelock.LeaderElectionRecord) error) error {
	select {
	case <-t.over:
		// The elector would otherwise release a Lease that is another's by now.
		return ErrDeposed
	default:
	}
	if record.HolderIdentity != t.Identity() {
		// The term ends before a successor can learn of it.
		t.see(record.HolderIdentity)
		return send(ctx, record)
	}
	// Others count from when they see the renewal, which is later than this.
	sent := t.clock.Now()
	if err := send(ctx, record); err != nil {
		return err
	}
	t.see(record.HolderIdentity)
	t.lock.Lock()
	defer t.lock.Unlock()
	t.until = sent.Add(min(t.trust, time.Duration(record.LeaseDurationSeconds)*time.Second))
	signal(&t.renewed)
	return nil
}

func (t *Term) see(holder string) {
	t.lock.Lock()
	defer t.lock.Unlock()
	if holder != t.holder {
		t.holder = holder
		signal(&t.replaced)
	}
	if holder != t.Identity() && !t.until.IsZero() && !t.ended {
		t.ended = true
		close(t.over)
	}
}

func signal(change *chan struct{}) {
	close(*change)
	*change = make(chan struct{})
}

// Over is closed when the replica has led, and leads no more.
func (t *Term) Over() <-chan struct{} { return t.over }

// Await is a fence.Fence. It waits while a renewal is overdue, since a late one proves that nobody led meanwhile.
// A replica that has not led yet passes: it runs no controllers, and its admission makes reviews.
func (t *Term) Await(ctx context.Context) error {
	for {
		t.lock.Lock()
		until, ended, renewed := t.until, t.ended, t.renewed
		t.lock.Unlock()
		// The monotonic clock stands still while a machine sleeps, and the wall clock may be set back.
		switch now := t.clock.Now(); {
		case ended:
			return ErrDeposed
		case until.IsZero(), now.Before(until) && now.Round(0).Before(until):
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-t.over:
		case <-renewed:
		}
	}
}

// Leader gives the upload address of another replica that was last seen to lead, or "".
// The channel is closed once that is out of date.
func (t *Term) Leader() (address string, outdated <-chan struct{}) {
	t.lock.Lock()
	defer t.lock.Unlock()
	if t.holder != t.Identity() {
		_, address, _ = strings.Cut(t.holder, addressMark)
	}
	return address, t.replaced
}
