package console

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/internal/caller"
	"github.com/troth-platform/troth/internal/catalog"
	"github.com/troth-platform/troth/internal/request"
)

const (
	offersShown     = 48
	namespacesShown = 500
	parallelReviews = 8
)

type catalogPage struct {
	Namespace, Search string
	Offers            []catalog.Offer
	// Withheld counts the Promises that the user can see, and may not request here.
	Withheld int
	// Empty is true if the platform is known to have no Promise with an API.
	Empty   bool
	LeftOut caller.Omissions
	Pager   pager
}

func (v *visit) catalog() error {
	all, err := v.offers(v.namespace).All(v.ctx)
	if err != nil {
		return err
	}
	page := catalogPage{Namespace: v.namespace, Search: strings.TrimSpace(v.r.URL.Query().Get("q"))}
	offers := slices.DeleteFunc(slices.Clone(all.Items), func(offer catalog.Offer) bool { return offer.Kind == "" })
	page.Empty = len(offers)+len(all.LeftOut) == 0
	page.LeftOut = all.Gaps().Failed()
	offers = slices.DeleteFunc(offers, func(offer catalog.Offer) bool { return !mentions(&offer, page.Search) })

	allowed := make([]bool, len(offers))
	var reviews errgroup.Group
	reviews.SetLimit(parallelReviews)
	for i := range offers {
		reviews.Go(func() (err error) {
			allowed[i], err = request.May(v.ctx, v.client, request.AddressOf(&offers[i], v.namespace, ""), "create")
			return err
		})
	}
	if err := reviews.Wait(); err != nil {
		return err
	}
	for i, offer := range offers {
		if allowed[i] {
			page.Offers = append(page.Offers, offer)
		}
	}
	page.Withheld = len(offers) - len(page.Offers)
	page.Offers, page.Pager = pageOf(v, page.Offers, offersShown)
	return v.show(http.StatusOK, "catalog", "Catalog", page)
}

// mentions wants each word of a search somewhere in an offer.
func mentions(offer *catalog.Offer, search string) bool {
	text := strings.ToLower(offer.Name + " " + offer.Kind + " " + offer.Description)
	return !slices.ContainsFunc(strings.Fields(strings.ToLower(search)), func(word string) bool { return !strings.Contains(text, word) })
}

// namespaces suggests those that are not an agent's. A user who may not list them types theirs.
func (v *visit) namespaces() error {
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("NamespaceList"))
	notAgents, err := labels.Parse("!" + api.DestinationLabel)
	if err != nil {
		return err
	}
	if err := v.client.List(v.ctx, list, client.MatchingLabelsSelector{Selector: notAgents}, client.Limit(namespacesShown)); err != nil && !apierrors.IsForbidden(err) {
		return err
	}
	names := []string{}
	for _, namespace := range list.Items {
		names = append(names, namespace.Name)
	}
	v.w.Header().Set("Content-Type", "application/json")
	return json.NewEncoder(v.w).Encode(names)
}
