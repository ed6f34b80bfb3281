// Package observation tells a step what is known of the worker that has its output.
package observation

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/kube"
	"github.com/troth-platform/troth/pipelines"
)

// Read gives what the manager's cache holds on a Work with at most one group. work may be nil.
func Read(ctx context.Context, clients kube.Clients, work *api.Work) (pipelines.Worker, error) {
	return pipelines.Worker{}, nil
}

// Watch wakes a Work's owner whenever Read may give something else for it.
func Watch(ctx context.Context, informers cache.Informers, reader client.Reader, wake func(pipelines.Owner)) error {
	return nil
}
