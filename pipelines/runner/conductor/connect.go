package conductor

import (
	"context"
	"fmt"
	"io"
	"log"
	"time"

	"github.com/troth-platform/troth/pipelines/bundle"
	"github.com/troth-platform/troth/pipelines/runner"
	"github.com/troth-platform/troth/pipelines/runner/wire"
)

const (
	firstRedial = 50 * time.Millisecond
	lastRedial  = time.Second
	// orphanLimit ends a pod that no manager answers, so that none outlasts its platform.
	orphanLimit = 15 * time.Minute
)

// stayConnected dials the manager whenever there is no link, until ctx ends.
func (d *desk) stayConnected(ctx context.Context, manager runner.Uploader) {
	wait, heard, said := firstRedial, time.Now(), ""
	for time.Since(heard) < orphanLimit {
		conn, in, err := manager.Upgrade(ctx, wire.Path, wire.Protocol)
		if err == nil {
			began := time.Now()
			err = d.listen(ctx, wire.Remote(conn, in, wire.MaxOrderBytes))
			if heard = time.Now(); heard.Sub(began) > lastRedial {
				wait = firstRedial
			}
		}
		if ctx.Err() == nil && err.Error() != said {
			said = err.Error()
			log.Printf("there is no connection to the manager, which is dialled again: %v", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
			wait = min(2*wait, lastRedial)
		}
	}
	log.Printf("no manager has answered for %s", orphanLimit)
	d.quit()
}

// listen obeys a link's orders until it fails.
func (d *desk) listen(ctx context.Context, link *wire.Link) error {
	defer link.Close()
	defer context.AfterFunc(ctx, link.Close)()
	d.attach(link)
	defer d.attach(nil)
	for {
		var order wire.Order
		body, err := link.Receive(&order)
		if err != nil {
			return err
		}
		if body.N > bundle.MaxInputBytes {
			return fmt.Errorf("%s has more than %d MiB", bundle.InputFile, bundle.MaxInputBytes>>20)
		}
		input := make([]byte, body.N)
		if _, err := io.ReadFull(body, input); err != nil {
			return err
		}
		d.obey(order, input)
	}
}
