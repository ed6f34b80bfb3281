package request

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/troth-platform/troth/internal/caller"
	"github.com/troth-platform/troth/internal/catalog"
)

const (
	pageSize      = 500
	parallelKinds = 8
	// maxNames bounds the names among which a suggestion or a completion is sought.
	maxNames = 2000
)

// List is requests of any kinds, by Promise, then namespace, then name.
type List struct {
	Items   []Summary        `json:"items"`
	LeftOut caller.Omissions `json:"leftOut,omitempty"`
}

// ListOf lists the requests of offers in a namespace, or with none in all. It fails only if no kind can be listed.
func ListOf(ctx context.Context, c *caller.Client, offers []catalog.Offer, namespace string, selector labels.Selector) (List, error) {
	offers = slices.DeleteFunc(slices.Clone(offers), func(offer catalog.Offer) bool { return offer.Kind == "" })
	found, failures := make([][]Summary, len(offers)), make([]error, len(offers))
	var group errgroup.Group
	group.SetLimit(parallelKinds)
	for i := range offers {
		group.Go(func() error {
			found[i], failures[i] = summaries(ctx, c, AddressOf(&offers[i], namespace, ""), selector)
			return nil
		})
	}
	list := List{Items: []Summary{}}
	if err := errors.Join(group.Wait(), ctx.Err()); err != nil {
		return list, err
	}
	for i := range offers {
		list.Items = append(list.Items, found[i]...)
		list.LeftOut.Note(partOf(&offers[i]), failures[i])
	}
	if len(offers) > 0 && len(list.LeftOut) == len(offers) {
		if apierrors.IsForbidden(failures[0]) {
			return list, fmt.Errorf("cannot list the requests: %w; give a namespace of yours with -n", failures[0])
		}
		return list, fmt.Errorf("cannot list the requests: %w", failures[0])
	}
	return list, nil
}

func partOf(offer *catalog.Offer) caller.Part {
	return caller.Part{ID: "requests", Of: offer.Qualified(), What: "the requests of " + offer.Name}
}

// summaries keeps one page of whole objects at a time.
func summaries(ctx context.Context, c *caller.Client, kind Address, selector labels.Selector) (all []Summary, _ error) {
	for token := ""; ; {
		page, next, err := summariesFrom(ctx, c, kind, token, client.MatchingLabelsSelector{Selector: selector}, client.Limit(pageSize))
		if err != nil {
			return nil, err
		}
		if all, token = append(all, page...), next; token == "" {
			return all, nil
		}
	}
}

func summariesFrom(ctx context.Context, c *caller.Client, kind Address, token string, options ...client.ListOption) (page []Summary, next string, _ error) {
	list := kind.blankList()
	if err := c.ListFrom(ctx, list, token, append(options, client.InNamespace(kind.Namespace))...); apimeta.IsNoMatchError(err) {
		// Its Promise is still being installed.
		return nil, "", nil
	} else if err != nil {
		return nil, "", err
	}
	for i := range list.Items {
		page = append(page, SubjectOf(kind, &list.Items[i]).Summary())
	}
	return page, list.GetContinue(), nil
}

// Names gives those of an address's kind in its namespace, and none if they cannot be listed.
func Names(ctx context.Context, c *caller.Client, kind Address) (names []string) {
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(kind.blankList().GroupVersionKind())
	if c.List(ctx, list, client.InNamespace(kind.Namespace), client.Limit(maxNames)) != nil {
		return nil
	}
	for _, item := range list.Items {
		names = append(names, item.Name)
	}
	return names
}
