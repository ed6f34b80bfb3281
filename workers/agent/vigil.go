package agent

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
)

// watchLength is when the server ends a watch, which is then resumed. It also ends one on a dead connection.
const watchLength = 5 * time.Minute

// vigil watches the metadata of a whole kind. It lists none of it and keeps none of it.
type vigil struct {
	source metadata.ResourceInterface
	// watching is told when every change is going to bring an event, and when that ends.
	watching func(bool)
	changed  func(*metav1.PartialObjectMetadata)
	// tried is called after each attempt to watch, and at the end.
	tried func()
}

func newVigilClient(config *rest.Config, worker *worker) (metadata.Interface, error) {
	forWatches := rest.CopyConfig(config)
	forWatches.QPS = worker.config.QPS
	return metadata.NewForConfig(forWatches)
}

// keep watches until ctx ends.
func (v vigil) keep(ctx context.Context) {
	defer v.tried()
	for retry := minRetry; ctx.Err() == nil; retry = min(2*retry, maxWait) {
		// The list is only for the version to start from.
		listing, cancel := context.WithTimeout(ctx, requestTimeout)
		list, err := v.source.List(listing, metav1.ListOptions{Limit: 1})
		if cancel(); err == nil {
			started := time.Now()
			v.watching(true)
			v.tried()
			for version := list.ResourceVersion; version != ""; {
				version = v.relay(ctx, version)
			}
			if v.watching(false); time.Since(started) > maxWait {
				retry = minRetry
			}
		}
		v.tried()
		select {
		case <-ctx.Done():
		case <-time.After(retry):
		}
	}
}

// relay passes on the events of one watch. It gives the version to resume from, or "" if events may have been lost.
func (v vigil) relay(ctx context.Context, version string) string {
	ctx, cancel := context.WithTimeout(ctx, watchLength+requestTimeout)
	defer cancel()
	started := time.Now()
	events, err := v.source.Watch(ctx, metav1.ListOptions{ResourceVersion: version, AllowWatchBookmarks: true, TimeoutSeconds: new(int64(watchLength.Seconds()))})
	if err != nil {
		return ""
	}
	defer events.Stop()
	for event := range events.ResultChan() {
		object, ok := event.Object.(*metav1.PartialObjectMetadata)
		if !ok {
			return ""
		}
		if version = object.ResourceVersion; event.Type != watch.Bookmark {
			v.changed(object)
		}
	}
	// A watch that ends at once is a broken connection, which must not be tried again without a pause.
	if ctx.Err() != nil || time.Since(started) < time.Second {
		return ""
	}
	return version
}
