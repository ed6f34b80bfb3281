package workflow

import (
	"context"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	troth "github.com/troth-platform/troth/api/troth/v1alpha1"
	"github.com/troth-platform/troth/lib/workload"
)

const (
	sweepInterval = time.Hour
	// chunkGrace is how long a Chunk may wait for its Work, as it does in a restore.
	chunkGrace = 24 * time.Hour
)

// publishing is held for reading from when Chunks are made, or found to exist, until their Work refers to them.
var publishing sync.RWMutex

// KeepSweeping deletes stray Chunks until ctx ends. A crash leaves them, if it comes between writing them and their Work.
func (e *Engine) KeepSweeping(ctx context.Context) error {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if err := e.SweepChunks(ctx, time.Now().Add(-chunkGrace)); err != nil && ctx.Err() == nil {
			ctrl.LoggerFrom(ctx).Error(err, "Deleting the Chunks that no Work refers to")
		}
	}, sweepInterval)
	return nil
}

// SweepChunks deletes the Chunks that were made for a Work before a time, and that none refers to.
func (e *Engine) SweepChunks(ctx context.Context, before time.Time) error {
	var chunks metav1.PartialObjectMetadataList
	chunks.SetGroupVersionKind(troth.GroupVersion.WithKind("ChunkList"))
	if err := e.Live.List(ctx, &chunks, client.HasLabels{api.WorkLabel}); err != nil {
		return err
	}
	old := map[string][]metav1.ObjectMeta{}
	for _, chunk := range chunks.Items {
		if chunk.CreationTimestamp.Time.Before(before) {
			old[chunk.Namespace] = append(old[chunk.Namespace], chunk.ObjectMeta)
		}
	}
	for namespace, candidates := range old {
		// The cache spares the API server a list of Works wherever all is well.
		stray, err := unreferenced(ctx, e.Client, namespace, candidates)
		if err == nil && len(stray) > 0 {
			err = e.removeStray(ctx, namespace, stray)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (e *Engine) removeStray(ctx context.Context, namespace string, candidates []metav1.ObjectMeta) error {
	publishing.Lock()
	defer publishing.Unlock()
	stray, err := unreferenced(ctx, e.Live, namespace, candidates)
	for i := 0; err == nil && i < len(stray); i++ {
		err = e.Remove(ctx, &troth.Chunk{ObjectMeta: stray[i]})
	}
	return err
}

func unreferenced(ctx context.Context, reader client.Reader, namespace string, chunks []metav1.ObjectMeta) (stray []metav1.ObjectMeta, _ error) {
	var works api.WorkList
	if err := reader.List(ctx, &works, client.InNamespace(namespace), client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	used := map[string]bool{}
	for i := range works.Items {
		for _, name := range workload.ChunksOf(&works.Items[i]) {
			used[name] = true
		}
	}
	for _, chunk := range chunks {
		if !used[chunk.Name] {
			stray = append(stray, chunk)
		}
	}
	return stray, nil
}
