package catalog

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/internal/caller"
)

// Source reads no more of the catalog than it is asked for, since a Promise may hold a megabyte of dependencies.
type Source struct {
	Client *caller.Client
	// Namespace is as for Read.
	Namespace string

	whole *Catalog
}

// All gives the whole catalog, which it reads once.
func (s *Source) All(ctx context.Context) (_ *Catalog, err error) {
	if s.whole == nil {
		s.whole, err = Read(ctx, s.Client, s.Namespace)
	}
	return s.whole, err
}

// Find is a Catalog's.
func (s *Source) Find(ctx context.Context, word string) (*Offer, error) {
	enough, err := s.enoughFor(ctx, word)
	if err != nil {
		return nil, err
	}
	return enough.Find(word)
}

// FindKind is a Catalog's.
func (s *Source) FindKind(ctx context.Context, word string) (*Offer, error) {
	enough, err := s.enoughFor(ctx, word)
	if err != nil {
		return nil, err
	}
	return enough.FindKind(word)
}

// enoughFor gives only the Promise that a word is the name of, if there is one, since a name outranks any kind.
func (s *Source) enoughFor(ctx context.Context, word string) (*Catalog, error) {
	if s.whole != nil || len(validation.IsDNS1123Subdomain(word)) > 0 {
		return s.All(ctx)
	}
	var promise api.Promise
	switch err := s.Client.Get(ctx, client.ObjectKey{Name: word}, &promise); {
	case err == nil:
		return &Catalog{Items: []Offer{OfferOf(&promise)}}, nil
	case apierrors.IsNotFound(err), apierrors.IsForbidden(err), apimeta.IsNoMatchError(err):
		return s.All(ctx)
	default:
		return nil, fmt.Errorf("cannot read the Promises: %w", err)
	}
}
