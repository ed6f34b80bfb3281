package trace

import (
	"context"
	"regexp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/internal/catalog"
	"github.com/troth-platform/troth/internal/request"
)

// namedObject reads the start of an agent's message.
var namedObject = regexp.MustCompile(`^(\w+) ([a-z0-9-]+)/([a-z0-9.-]+): `)

// readParts finds the requests that a compound one waits for. A worker's object may share a request's kind and even
// its name, so a part is only one that an agent has put on this platform.
func (s *Seen) readParts(ctx context.Context, offered *catalog.Source) {
	asked := map[string]bool{s.Subject.String() + ": ": true}
	for _, delivery := range s.Subject.Status.Troth.Destinations {
		named := namedObject.FindStringSubmatch(delivery.Message)
		if named == nil || asked[named[0]] {
			continue
		}
		asked[named[0]] = true
		all, err := offered.All(ctx)
		if err != nil {
			// The advice for any other object serves.
			return
		}
		for i := range all.Items {
			address, object := request.AddressOf(&all.Items[i], named[2], named[3]), &metav1.PartialObjectMetadata{}
			object.SetGroupVersionKind(address.Kind)
			if address.Kind.Kind == named[1] && offered.Client.Get(ctx, address.ObjectKey, object) == nil && object.Labels[api.PlacementLabel] != "" {
				s.Parts = append(s.Parts, address)
			}
		}
	}
}

// part points at the request that a message is about, if it is about one.
func (a adviser) part(message string) *Advice {
	named := namedObject.FindString(message)
	if at := slices.IndexFunc(a.Parts, func(part request.Address) bool { return part.String()+": " == named }); at >= 0 {
		return &Advice{"See how that part stands", a.Parts[at].Hint("explain")}
	}
	return nil
}
