package agent

import (
	"context"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationv1apply "k8s.io/client-go/applyconfigurations/coordination/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	troth "github.com/troth-platform/troth/api/troth/v1alpha1"
	"github.com/troth-platform/troth/lib/version"
)

// missedHeartbeats is how many may go missing before the platform calls the worker silent.
const missedHeartbeats = 4

// heartbeat renews the agent's Lease on the platform. Nothing waits for it.
type heartbeat struct {
	client    client.Client
	namespace string
	interval  time.Duration
	witness   *witness
	changed   chan struct{}

	mu   sync.Mutex
	told troth.Heartbeat
}

func newHeartbeat(c client.Client, namespace string, options Options, witness *witness) *heartbeat {
	return &heartbeat{
		client: c, namespace: namespace, interval: options.HeartbeatInterval.Duration, witness: witness,
		changed: make(chan struct{}, 1), told: troth.Heartbeat{
			Mode: string(options.Mode), Installation: options.Installation,
			Release: troth.Release{Version: version.Number, OldestProtocol: troth.OldestProtocol, NewestProtocol: troth.NewestProtocol},
		},
	}
}

// update edits what the agent says of itself. The platform hears of a change within a second.
func (h *heartbeat) update(edit func(*troth.Heartbeat)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	before := h.told
	if edit(&h.told); h.told == before {
		return
	}
	select {
	case h.changed <- struct{}{}:
	default:
	}
}

func (h *heartbeat) run(ctx context.Context) {
	failing, unsettled := false, 0
	for ctx.Err() == nil {
		started, wait := time.Now(), h.interval
		told := h.compose(ctx)
		err := h.renew(ctx, told)
		if err != nil && !failing && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "Cannot send a heartbeat to the platform; the agent goes on")
		}
		if failing = err != nil; failing {
			h.witness.cutOff()
		}
		// A cause that lasts is not worth a write each second.
		if unsettled++; !failing && told.Doubt == "" {
			unsettled = 0
		} else {
			wait = min(time.Duration(unsettled)*minHeartbeatInterval/2, h.interval)
		}
		select {
		case <-ctx.Done():
		case <-time.After(wait):
		case <-h.changed:
			pause(ctx, minHeartbeatInterval-time.Since(started), nil)
		}
	}
}

func (h *heartbeat) compose(ctx context.Context) troth.Heartbeat {
	ctx, cancel := context.WithTimeout(ctx, h.interval)
	defer cancel()
	doubt := h.witness.doubt(ctx)
	h.mu.Lock()
	defer h.mu.Unlock()
	told := h.told
	told.Doubt = doubt
	return told
}

func (h *heartbeat) renew(ctx context.Context, told troth.Heartbeat) error {
	// A request that hangs must not use up the whole Lease.
	ctx, cancel := context.WithTimeout(ctx, 2*h.interval)
	defer cancel()
	lease := coordinationv1apply.Lease(troth.HeartbeatName, h.namespace).
		WithAnnotations(map[string]string{troth.HeartbeatAnnotation: told.Encode()}).
		WithSpec(coordinationv1apply.LeaseSpec().
			WithRenewTime(metav1.NowMicro()).
			WithLeaseDurationSeconds(int32((missedHeartbeats * h.interval).Seconds())))
	return h.client.Apply(ctx, lease, client.FieldOwner(fieldManager), client.ForceOwnership)
}
