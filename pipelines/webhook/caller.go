// Package webhook evaluates a step by asking hooks that speak the protocol of Metacontroller's CompositeController.
// A hook is called only with the worker's word on what it last returned, and a reply counts whole or not at all.
package webhook

import (
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/pipelines"
)

// Caller calls the hooks of all Promises. One owner's steps must be evaluated one at a time.
type Caller struct {
	clock     clock.PassiveClock
	transport *transport

	lock     sync.Mutex
	memories map[pipelines.Owner]map[string]*memory
}

// NewCaller reads the hooks' credentials from secrets, on each call.
func NewCaller(secrets client.Reader, clock clock.PassiveClock) *Caller {
	return &Caller{clock: clock, transport: newTransport(secrets, clock), memories: map[pipelines.Owner]map[string]*memory{}}
}

// Step evaluates a pipeline that has a valid webhook.
func (c *Caller) Step(pipeline *api.Pipeline) pipelines.Evaluator {
	return step{Caller: c, Webhook: pipeline.Spec.Webhook, pipeline: pipeline}
}

// Forget drops all that is remembered of an owner.
func (c *Caller) Forget(owner pipelines.Owner) {
	c.lock.Lock()
	defer c.lock.Unlock()
	delete(c.memories, owner)
}

func (c *Caller) memoryOf(owner pipelines.Owner, uid types.UID, step string) *memory {
	c.lock.Lock()
	defer c.lock.Unlock()
	if c.memories[owner] == nil {
		c.memories[owner] = map[string]*memory{}
	}
	if known := c.memories[owner][step]; known == nil || known.uid != uid {
		c.memories[owner][step] = newMemory(uid)
	}
	return c.memories[owner][step]
}
