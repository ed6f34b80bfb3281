package conductor

import (
	"context"
	"sync"

	"github.com/troth-platform/troth/pipelines/runner/wire"
)

// maxHeldBytes is the size of the unstored results above which a pod takes no further run.
const maxHeldBytes = 4 << 20

// held is a run that the manager has not dropped.
type held struct {
	wire.Run
	input []byte
	// wanted ends when it is dropped.
	wanted context.Context
	drop   func()
	retry  chan struct{}

	// These are the desk's, under its lock. given is true if the manager has given the run over the present link.
	given   bool
	outcome *wire.Outcome
	packed  []byte
}

// desk is between the work, which goes on without a manager, and the link, which comes and goes.
type desk struct {
	quit     func()
	arrivals chan *held
	// dropped is signalled when a run has been.
	dropped chan struct{}

	lock sync.Mutex
	// link is nil while there is none.
	link        *wire.Link
	held        map[string]*held
	free, spent bool
}

func newDesk(quit func()) *desk {
	return &desk{quit: quit, arrivals: make(chan *held, 1), dropped: make(chan struct{}, 1), held: map[string]*held{}}
}

// next asks for a run once there is room for its result, and waits for it.
func (d *desk) next(ctx context.Context) (*held, error) {
	d.await(ctx, func() bool {
		size := 0
		for _, run := range d.held {
			size += len(run.packed)
		}
		if d.free = len(d.held) < wire.MaxHeld && size <= maxHeldBytes; d.free {
			d.send(wire.Report{Free: true}, nil)
		}
		return d.free
	})
	select {
	case run := <-d.arrivals:
		return run, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (d *desk) finish(run *held, outcome *wire.Outcome, packed []byte) {
	d.lock.Lock()
	defer d.lock.Unlock()
	run.outcome, run.packed = outcome, packed
	d.tell(run)
}

// spend gives up the runs that have no result. The manager learns of those from how the pod ends.
func (d *desk) spend() {
	d.lock.Lock()
	defer d.lock.Unlock()
	d.free, d.spent = false, true
	d.send(wire.Report{Spent: true}, nil)
	for id, run := range d.held {
		if run.packed == nil {
			delete(d.held, id)
		}
	}
}

func (d *desk) awaitStored(ctx context.Context) {
	d.await(ctx, func() bool { return len(d.held) == 0 })
}

// await calls enough under the lock, now and after each drop, until it holds or ctx ends.
func (d *desk) await(ctx context.Context, enough func() bool) {
	for ctx.Err() == nil {
		d.lock.Lock()
		done := enough()
		d.lock.Unlock()
		if done {
			return
		}
		select {
		case <-d.dropped:
		case <-ctx.Done():
		}
	}
}

// attach greets the manager over a new link. nil detaches.
func (d *desk) attach(link *wire.Link) {
	d.lock.Lock()
	defer d.lock.Unlock()
	hello := wire.Report{Free: d.free, Spent: d.spent}
	for _, run := range d.held {
		run.given, hello.Held = false, append(hello.Held, run.Name)
	}
	d.link = link
	d.send(hello, nil)
}

func (d *desk) obey(order wire.Order, input []byte) {
	d.lock.Lock()
	defer d.lock.Unlock()
	switch resumed, retried, dropped := d.held[order.Resume], d.held[order.Retry], d.held[order.Drop]; {
	case order.Quit:
		d.quit()
	case order.Run != nil && d.free:
		run := &held{Run: *order.Run, input: input, retry: make(chan struct{}, 1), given: true}
		run.wanted, run.drop = context.WithCancel(context.Background())
		d.free, d.held[run.ID] = false, run
		d.arrivals <- run
	case resumed != nil:
		resumed.given = true
		d.tell(resumed)
	case retried != nil && retried.outcome != nil && retried.outcome.Failure != nil:
		retried.outcome = nil
		retried.retry <- struct{}{}
	case dropped != nil:
		dropped.given = false
		dropped.drop()
		delete(d.held, dropped.ID)
		select {
		case d.dropped <- struct{}{}:
		default:
		}
	}
}

func (d *desk) tell(run *held) {
	if run.given && run.outcome != nil {
		d.send(wire.Report{Outcome: run.outcome}, run.packed)
	}
}

func (d *desk) send(report wire.Report, body []byte) {
	if d.link != nil {
		d.link.Send(report, body)
	}
}
