package manager

import (
	"context"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	toolscache "k8s.io/client-go/tools/cache"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
)

// watchOne follows one object of the system namespace, on every replica and apart from the manager's cache.
func watchOne(mgr ctrl.Manager, resource, name string, kind runtime.Object) (toolscache.SharedIndexInformer, error) {
	core, err := coreclient.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return nil, err
	}
	named := toolscache.NewListWatchFromClient(core.RESTClient(), resource, api.SystemNamespace, fields.OneTermEqualSelector("metadata.name", name))
	informer := toolscache.NewSharedIndexInformer(named, kind, 0, nil)
	return informer, mgr.Add(onEveryReplica(informer.RunWithContext))
}

// onEveryReplica is a task that runs until its context ends, whether or not the replica leads.
type onEveryReplica func(context.Context)

var _ manager.LeaderElectionRunnable = onEveryReplica(nil)

func (run onEveryReplica) Start(ctx context.Context) error { run(ctx); return nil }
func (onEveryReplica) NeedLeaderElection() bool            { return false }
