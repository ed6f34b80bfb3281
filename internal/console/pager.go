package console

import (
	"maps"
	"net/url"
	"strconv"

	apimeta "k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/troth-platform/troth/internal/catalog"
)

// pager links a page of a list to the first and the next. Either may be empty.
type pager struct{ First, Next string }

// pager takes the query values that lead to the next page, of which there are none at the end.
func (v *visit) pager(path string, next url.Values) (links pager) {
	query := v.r.URL.Query()
	later := query.Has("from")
	query.Del("from")
	query.Del("continue")
	query.Del("uid")
	if later {
		links.First = path + "?" + query.Encode()
	}
	if next.Get("from") != "" {
		maps.Copy(query, next)
		links.Next = path + "?" + query.Encode()
	}
	return links
}

// pageOf cuts the page that was asked for out of a list that is held whole.
func pageOf[T any](v *visit, all []T, length int) ([]T, pager) {
	from := min(v.offset(), len(all))
	return all[from:min(from+length, len(all))], v.offsetPager(v.r.URL.Path, from+length, len(all))
}

func (v *visit) offset() int {
	from, _ := strconv.ParseUint(v.r.URL.Query().Get("from"), 10, 31) // Anything else is the start.
	return int(from)
}

func (v *visit) offsetPager(path string, next, total int) pager {
	if next >= total {
		return v.pager(path, nil)
	}
	return v.pager(path, url.Values{"from": {strconv.Itoa(next)}})
}

// pageFrom reads the page of a list that was asked for.
func (v *visit) pageFrom(list client.ObjectList, length int64) (pager, error) {
	if err := v.client.ListFrom(v.ctx, list, v.r.URL.Query().Get("from"), client.Limit(length)); apimeta.IsNoMatchError(err) {
		return pager{}, catalog.ErrNoPlatform
	} else if err != nil {
		return pager{}, err
	}
	return v.pager(v.r.URL.Path, url.Values{"from": {list.GetContinue()}}), nil
}
