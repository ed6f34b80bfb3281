package destination

import (
	"context"
	"fmt"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	troth "github.com/troth-platform/troth/api/troth/v1alpha1"
	"github.com/troth-platform/troth/controllers/internal/delivery"
	"github.com/troth-platform/troth/controllers/internal/index"
	"github.com/troth-platform/troth/controllers/internal/loop"
	"github.com/troth-platform/troth/lib/names"
)

// +kubebuilder:rbac:groups=coordination.k8s.io,resources=leases,resourceNames=troth-agent,verbs=get;list;watch

// defaultSilence holds for a Lease that has gone, or states no duration.
const defaultSilence = 40 * time.Second

// contact is what this manager has seen of an agent's Lease. Its times are the
// manager's own, so a worker's clock may be wrong.
type contact struct {
	// renewed is the time that the Lease bears, and is zero if there has been none.
	renewed time.Time
	silence time.Duration
	told    troth.Heartbeat
	// since is when the manager began to listen.
	since time.Time
	// greeted and heard are the first and the last heartbeat, and vouched the last with no doubt.
	greeted, heard, vouched time.Time
}

// hear takes in a Lease, which may be the one that was seen last, or a blank one.
func (c contact) hear(lease *coordinationv1.Lease, now time.Time) contact {
	if c.since.IsZero() {
		c.since, c.silence = now, defaultSilence
	}
	if lease.Spec.RenewTime == nil || lease.Spec.RenewTime.Time.Equal(c.renewed) {
		return c
	}
	first := c.renewed.IsZero()
	c.renewed, c.told = lease.Spec.RenewTime.Time, troth.HeartbeatOf(lease)
	if seconds := ptr.Deref(lease.Spec.LeaseDurationSeconds, 0); seconds > 0 {
		c.silence = min(time.Duration(seconds)*time.Second, troth.MaxSilence)
	}
	// A Lease that was there before the manager may be of any age.
	if first && now.Sub(c.renewed).Abs() > c.silence {
		return c
	}
	if c.greeted.IsZero() {
		c.greeted = now
	}
	if c.heard = now; c.told.Doubt == "" && c.told.Mismatch() == "" {
		c.vouched = now
	}
	return c
}

// judge gives the AgentConnected condition, and how long it holds if nothing more is heard.
func (c contact) judge(was loop.Verdict, now time.Time) (loop.Verdict, time.Duration) {
	// Its reports may mean something else than they seem to, so they stop counting at once.
	if left := c.heard.Add(c.silence).Sub(now); left > 0 && c.told.Mismatch() != "" {
		return loop.False(api.IncompatibleReason, c.told.Mismatch()), left
	}
	if left := c.vouched.Add(c.silence).Sub(now); left > 0 {
		return loop.True("Reporting", "The agent is reporting"), left
	}
	// The agent could not be heard while no manager ran, so the last verdict stands for one more period.
	grace := c.since.Add(c.silence).Sub(now)
	answering := now.Sub(c.heard) < c.silence
	switch {
	case grace > 0 && was.Holds():
		return was, grace
	case answering && was.Status == metav1.ConditionUnknown && now.Sub(c.greeted) < c.silence:
		return loop.Unknown("Starting", c.told.Doubt), c.greeted.Add(c.silence).Sub(now)
	case answering:
		return loop.False("CannotVouch", c.told.Doubt), c.heard.Add(c.silence).Sub(now)
	case !c.renewed.IsZero():
		return loop.False("Silent", fmt.Sprintf("The agent has been silent since %s; check that it runs, and can reach the platform",
			c.renewed.UTC().Format(time.RFC3339))), enrolmentCheck
	case was.Status == metav1.ConditionTrue || was.Status == metav1.ConditionFalse:
		return loop.False("Silent", "The agent's Lease has gone; check that the agent runs, and can reach the platform"), enrolmentCheck
	}
	return loop.Unknown(api.NeverConnectedReason, "No agent has connected yet; install one with troth worker join"), enrolmentCheck
}

// contacts holds the contact with each Destination's agent.
type contacts struct {
	mu            sync.Mutex
	byDestination map[string]contact
}

func (c *contacts) hear(destination string, lease *coordinationv1.Lease) contact {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.byDestination[destination] = c.byDestination[destination].hear(lease, time.Now())
	return c.byDestination[destination]
}

func (c *contacts) forget(destination string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.byDestination, destination)
}

// leaseRenewed wakes a Destination only if the heartbeat changes its status, since most do not.
func (r *Reconciler) leaseRenewed(ctx context.Context, object client.Object) {
	var found api.DestinationList
	if r.clients.List(ctx, &found, index.DestinationReportingIn(object.GetNamespace()), client.UnsafeDisableDeepCopy) != nil || len(found.Items) == 0 {
		return
	}
	destination := &found.Items[0]
	if destination.Spec.Agent == nil {
		return
	}
	heard := r.contacts.hear(destination.Name, object.(*coordinationv1.Lease))
	verdict, _ := heard.judge(delivery.Contact(destination), time.Now())
	status := ptr.Deref(destination.Status.Agent, api.AgentStatus{})
	if verdict != delivery.Contact(destination) || heard.told.Recipient != "" && heard.told.Recipient != status.Recipient {
		r.waker.Wake(client.ObjectKeyFromObject(destination))
	}
}

func (r *Reconciler) leaseCreated(ctx context.Context, created event.CreateEvent, _ loop.Queue) {
	r.leaseRenewed(ctx, created.Object)
}

func (r *Reconciler) leaseUpdated(ctx context.Context, updated event.UpdateEvent, _ loop.Queue) {
	r.leaseRenewed(ctx, updated.ObjectNew)
}

// listen brings the contact with a Destination's agent up to date.
func (r *Reconciler) listen(ctx context.Context, destination *api.Destination) (contact, error) {
	if destination.Spec.Agent == nil {
		r.contacts.forget(destination.Name)
		return contact{}, nil
	}
	read := func(from client.Reader) (contact, error) {
		var lease coordinationv1.Lease
		err := from.Get(ctx, client.ObjectKey{Namespace: names.AgentNamespace(destination.Name), Name: troth.HeartbeatName}, &lease)
		if client.IgnoreNotFound(err) != nil {
			return contact{}, fmt.Errorf("reading the agent's Lease: %w", err)
		}
		return r.contacts.hear(destination.Name, &lease), nil
	}
	heard, err := read(r.clients)
	if verdict, _ := heard.judge(delivery.Contact(destination), time.Now()); err == nil && delivery.Contact(destination).Holds() && !verdict.Holds() {
		// A cache that has fallen behind must not turn a whole fleet Unknown.
		return read(r.clients.Live)
	}
	return heard, err
}

// nextLook is when the agent's Lease runs out, or its rights are next checked.
func (r *Reconciler) nextLook(destination *api.Destination) ctrl.Result {
	if destination.Spec.Agent == nil {
		return ctrl.Result{}
	}
	verdict, holdsFor := r.contacts.hear(destination.Name, &coordinationv1.Lease{}).judge(delivery.Contact(destination), time.Now())
	if verdict.Status != delivery.Contact(destination).Status {
		holdsFor = time.Second
	}
	return ctrl.Result{RequeueAfter: min(holdsFor, enrolmentCheck)}
}

// record writes the contact to a status, and tells whether the condition says anything new.
func (c contact) record(destination *api.Destination) (news bool) {
	status := &destination.Status
	if destination.Spec.Agent == nil {
		apimeta.RemoveStatusCondition(&status.Conditions, api.AgentConnectedCondition)
		return false
	}
	// A heartbeat with no key is from an agent that has not loaded its own yet.
	if status.Agent != nil && c.told.Recipient != "" {
		status.Agent.Recipient, status.Agent.KeyGeneration = c.told.Recipient, c.told.KeyGeneration
	}
	verdict, _ := c.judge(delivery.Contact(destination), time.Now())
	return verdict.Set(&status.Conditions, api.AgentConnectedCondition, destination.Generation)
}
