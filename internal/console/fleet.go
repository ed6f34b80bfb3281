package console

import (
	"cmp"
	"net/http"
	"regexp"

	"github.com/fluxcd/pkg/apis/meta"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/internal/caller"
	"github.com/troth-platform/troth/internal/outline"
	"github.com/troth-platform/troth/internal/trace"
	"github.com/troth-platform/troth/workers/join"
)

const (
	workersShown = 25
	storesShown  = 50
)

type workersPage struct {
	Items []workerRow
	Pager pager
}

type workerRow struct {
	join.Worker
	State trace.State
	Store string
	Drain *api.DrainStatus
}

var workerStates = map[string]trace.State{
	"Reporting": trace.Done, "NoAgent": trace.Unknown, api.NeverConnectedReason: trace.Pending, "Starting": trace.Active, "Removing": trace.Active,
}

func (v *visit) workers() (err error) {
	var page workersPage
	var list api.DestinationList
	if page.Pager, err = v.pageFrom(&list, workersShown); err != nil {
		return err
	}
	described, err := join.ListOf(v.ctx, v.client, list.Items)
	if err != nil {
		return err
	}
	for i, worker := range described {
		destination := &list.Items[i]
		page.Items = append(page.Items, workerRow{worker, cmp.Or(workerStates[worker.Status], trace.Failed), destination.Spec.StateStoreRef.Name, destination.Status.Drain})
	}
	return v.show(http.StatusOK, "workers", "Workers", page)
}

type storesPage struct {
	Items []storeRow
	// Counted is false if the Destinations could not be read.
	Counted bool
	LeftOut caller.Omissions
	Pager   pager
}

type storeRow struct {
	Kind, Name string
	// Address has no credentials.
	Address, Branch, Path string
	State                 trace.State
	Message               string
	Destinations          int
}

func (v *visit) stores() error {
	var page storesPage
	var repositories api.GitStateStoreList
	var buckets api.BucketStateStoreList
	var destinations api.DestinationList
	errGit, errBucket := v.client.List(v.ctx, &repositories), v.client.List(v.ctx, &buckets)
	if errGit != nil && errBucket != nil {
		return errGit
	}
	page.LeftOut.Note(caller.Part{ID: "git", What: "Git repositories"}, errGit)
	page.LeftOut.Note(caller.Part{ID: "buckets", What: "buckets"}, errBucket)
	page.LeftOut.Note(trace.DestinationsPart, v.client.List(v.ctx, &destinations))
	page.Counted = !page.LeftOut.Lacks(trace.DestinationsPart)
	uses := map[api.StateStoreReference]int{}
	for _, destination := range destinations.Items {
		uses[destination.Spec.StateStoreRef]++
	}
	add := func(row storeRow, store client.Object, status *api.StateStoreStatus) {
		row.Name, row.State, row.Message = store.GetName(), trace.Active, "Not checked yet"
		if ready := apimeta.FindStatusCondition(status.Conditions, meta.ReadyCondition); ready != nil && status.ObservedGeneration == store.GetGeneration() {
			row.State, row.Message = outline.StateOf(ready.Status), ready.Message
		}
		row.Address, row.Destinations = withoutLogin(row.Address), uses[api.StateStoreReference{Kind: row.Kind, Name: row.Name}]
		page.Items = append(page.Items, row)
	}
	for _, store := range repositories.Items {
		add(storeRow{Kind: api.GitStateStoreKind, Address: store.Spec.URL, Branch: store.Spec.Branch, Path: store.Spec.Path}, &store, &store.Status)
	}
	for _, store := range buckets.Items {
		add(storeRow{Kind: api.BucketStateStoreKind, Address: store.Spec.Endpoint + "/" + store.Spec.BucketName, Path: store.Spec.Path}, &store, &store.Status)
	}
	page.Items, page.Pager = pageOf(v, page.Items, storesShown)
	return v.show(http.StatusOK, "stores", "State stores", page)
}

var login = regexp.MustCompile(`^(\s*[\w+.-]+://)?.*@`)

// withoutLogin works on an address that does not parse, too.
func withoutLogin(address string) string { return login.ReplaceAllString(address, "$1") }
