package console

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/internal/caller"
	"github.com/troth-platform/troth/internal/catalog"
	"github.com/troth-platform/troth/internal/request"
)

const promisesShown = 25

type promisesPage struct {
	Items []promiseRow
	Pager pager
}

type promiseRow struct {
	request.Summary
	Offer   catalog.Offer
	Workers api.WorkerCount
	Rollout *api.RolloutStatus
}

func (v *visit) promises() (err error) {
	var page promisesPage
	var list api.PromiseList
	if page.Pager, err = v.pageFrom(&list, promisesShown); err != nil {
		return err
	}
	for i := range list.Items {
		promise, address := &list.Items[i], request.PromiseAddress(list.Items[i].Name)
		row := promiseRow{Offer: catalog.OfferOf(promise), Workers: promise.Status.Troth.Workers, Rollout: promise.Status.Troth.Rollout}
		// The verdict needs no spec, which may be large.
		promise.Spec = api.PromiseSpec{}
		fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(promise)
		if err != nil {
			return err
		}
		row.Summary = request.SubjectOf(address, &unstructured.Unstructured{Object: fields}).Summary()
		page.Items = append(page.Items, row)
	}
	return v.show(http.StatusOK, "promises", "Promises", page)
}

// versions are a Promise's revisions, newest first.
type versions struct {
	Items         []promiseVersion
	TakesRequests bool
	LeftOut       caller.Omissions
}

type promiseVersion struct {
	Name    string
	Latest  bool
	Created time.Time
}

func (v *visit) versionsOf(promise *request.Subject) *versions {
	kind, _, _ := unstructured.NestedString(promise.Object.Object, "status", "kind")
	var revisions api.PromiseRevisionList
	found := &versions{TakesRequests: kind != ""}
	found.LeftOut.Note(caller.Part{ID: "revisions", What: "its versions"}, v.client.List(v.ctx, &revisions, client.MatchingLabels{api.PromiseNameLabel: promise.Name}))
	for _, revision := range revisions.Items {
		found.Items = append(found.Items, promiseVersion{revision.Spec.Version, revision.Status.Latest, revision.CreationTimestamp.UTC()})
	}
	slices.SortFunc(found.Items, func(a, b promiseVersion) int {
		return cmp.Or(b.Created.Compare(a.Created), cmp.Compare(b.Name, a.Name))
	})
	return found
}
