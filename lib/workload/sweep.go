package workload

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	troth "github.com/troth-platform/troth/api/troth/v1alpha1"
	"github.com/troth-platform/troth/lib/names"
)

// ChunksOf names the Chunks that a Work refers to.
func ChunksOf(work *api.Work) []string {
	var chunks []string
	for _, group := range work.Spec.WorkloadGroups {
		chunks = append(chunks, group.Chunks...)
	}
	for _, earlier := range work.Spec.Earlier {
		for _, group := range earlier.WorkloadGroups {
			chunks = append(chunks, group.Chunks...)
		}
	}
	return chunks
}

// Sweep deletes the Chunks that were made for work, but for those in keep.
func Sweep(ctx context.Context, live client.Client, work *api.Work, keep []string) error {
	var chunks metav1.PartialObjectMetadataList
	chunks.SetGroupVersionKind(troth.GroupVersion.WithKind("ChunkList"))
	if err := live.List(ctx, &chunks, client.InNamespace(work.Namespace), client.MatchingLabels{api.WorkLabel: names.Label(work.Name)}); err != nil {
		return err
	}
	for _, chunk := range chunks.Items {
		if slices.Contains(keep, chunk.Name) {
			continue
		}
		if err := live.Delete(ctx, &troth.Chunk{ObjectMeta: chunk.ObjectMeta}); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}
