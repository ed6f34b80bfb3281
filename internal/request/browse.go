package request

import (
	"context"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/troth-platform/troth/internal/caller"
	"github.com/troth-platform/troth/internal/catalog"
	"github.com/troth-platform/troth/lib/kube"
)

const (
	// PageLength is how many requests fill a page.
	PageLength = 50
	// A search reads searchStep requests at a time, and ends a page after maxSearched.
	searchStep  = 250
	maxSearched = 1000
)

// Filter narrows a list.
type Filter struct {
	// Namespace is empty for all.
	Namespace string
	// Text is part of the name.
	Text     string
	NotReady bool
}

func (f Filter) searches() bool { return f.Text != "" || f.NotReady }

func (f Filter) passes(summary *Summary) bool {
	return strings.Contains(summary.Name, strings.ToLower(f.Text)) && (!f.NotReady || !summary.Ready)
}

// Cursor is a place in a list of several kinds. The zero one is its start.
type Cursor struct {
	// Offer is the name of one, and Continue the API server's token within its kind.
	Offer, Continue string
}

// Page is a part of a List.
type Page struct {
	List
	// Searched counts the requests that were looked at.
	Searched int
	// Next is nil at the end.
	Next *Cursor
}

// Browse reads one page. A search that has a whole name finds it on the first, however long the list. offers must be in order of name.
func Browse(ctx context.Context, c *caller.Client, offers []catalog.Offer, filter Filter, at Cursor) Page {
	page := scan(ctx, c, offers, filter, at)
	name := strings.ToLower(filter.Text)
	if at != (Cursor{}) || page.Next == nil || CheckName(name) != nil {
		return page
	}
	var named []Summary
	for i := range offers {
		if offer := &offers[i]; offer.Kind != "" && len(named) < PageLength {
			// A later page reports a kind that cannot be read.
			read, _, _ := summariesFrom(ctx, c, AddressOf(offer, filter.Namespace, ""), "", client.MatchingFields{"metadata.name": name}, kube.FromServerCache())
			named = append(named, slices.DeleteFunc(read, func(summary Summary) bool { return !filter.passes(&summary) })...)
		}
	}
	named = named[:min(len(named), PageLength)]
	others := slices.DeleteFunc(page.Items, func(summary Summary) bool {
		return slices.ContainsFunc(named, func(one Summary) bool { return one.Ref == summary.Ref && one.Namespace == summary.Namespace })
	})
	page.Items = slices.Concat(named, others)
	return page
}

// scan goes through the requests in order, at a cost that does not grow with their number.
func scan(ctx context.Context, c *caller.Client, offers []catalog.Offer, filter Filter, at Cursor) (page Page) {
	for i := range offers {
		offer := &offers[i]
		if offer.Kind == "" || offer.Name < at.Offer {
			continue
		}
		if offer.Name != at.Offer {
			at = Cursor{Offer: offer.Name}
		}
		kind := AddressOf(offer, filter.Namespace, "")
		for more := true; more; more = at.Continue != "" {
			if len(page.Items) >= PageLength || page.Searched >= maxSearched {
				page.Next = &at
				return page
			}
			limit := PageLength - len(page.Items)
			if filter.searches() {
				limit = searchStep
			}
			var read []Summary
			var err error
			read, at.Continue, err = summariesFrom(ctx, c, kind, at.Continue, client.Limit(limit))
			page.LeftOut.Note(partOf(offer), err)
			page.Searched += len(read)
			page.Items = append(page.Items, slices.DeleteFunc(read, func(summary Summary) bool { return !filter.passes(&summary) })...)
		}
	}
	return page
}
