package console

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/troth-platform/troth/internal/catalog"
	"github.com/troth-platform/troth/internal/request"
)

type requestsPage struct {
	request.Page
	request.Filter
	// Promise narrows the list to one of Offers.
	Promise string
	Offers  []catalog.Offer
	Pager   pager
}

func (v *visit) requests() error {
	query := v.r.URL.Query()
	page := requestsPage{Promise: query.Get("promise"), Filter: request.Filter{Namespace: v.namespace, Text: strings.TrimSpace(query.Get("q")), NotReady: query.Has("not-ready")}}
	if query.Has("everywhere") {
		page.Namespace = metav1.NamespaceAll
	}
	all, err := v.offers(page.Namespace).All(v.ctx)
	if err != nil {
		return err
	}
	page.Offers = slices.DeleteFunc(slices.Clone(all.Items), func(offer catalog.Offer) bool { return offer.Kind == "" })
	chosen := page.Offers
	if page.Promise != "" {
		offer, err := all.FindKind(page.Promise)
		if err != nil {
			return err
		}
		chosen, page.Promise = []catalog.Offer{*offer}, offer.Name
	}
	page.Page = request.Browse(v.ctx, v.client, chosen, page.Filter, request.Cursor{Offer: query.Get("from"), Continue: query.Get("continue")})
	if page.Pager = v.pager(v.r.URL.Path, nil); page.Next != nil {
		page.Pager = v.pager(v.r.URL.Path, url.Values{"from": {page.Next.Offer}, "continue": {page.Next.Continue}})
	}
	return v.show(http.StatusOK, "requests", "Requests", page)
}
