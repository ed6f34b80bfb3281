package kube

import (
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/troth-platform/troth/lib/names"
)

// An edit that is made maxRepeats times, each within repeatGap of the last, is being undone by a rival. It then rests for truce.
const (
	maxRepeats = 20
	repeatGap  = 2 * time.Second
	truce      = 30 * time.Second
)

// ErrRival is why an edit rests.
var ErrRival = errors.New("something keeps undoing a change")

// repeats counts each recent edit.
var repeats = cache.NewExpiring()

// Bounded makes an edit by calling write, unless it has been made too often.
func (c Clients) Bounded(before, after client.Object, write func() error) error {
	patch, err := client.MergeFrom(before).Data(after)
	if err != nil {
		return err
	}
	edit := names.ID(string(after.GetUID()), string(patch))
	counted, _ := repeats.Get(edit)
	count, _ := counted.(int)
	if count >= maxRepeats {
		return fmt.Errorf("%w to %s; have it leave that object alone", ErrRival, c.Describe(after))
	}
	if err := write(); err != nil {
		return err
	}
	if count++; count < maxRepeats {
		repeats.Set(edit, count, repeatGap)
	} else {
		repeats.Set(edit, count, truce)
	}
	return nil
}
