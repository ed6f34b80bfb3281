package request

import (
	"context"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/troth-platform/troth/internal/caller"
)

// Delete asks for the deletion of the request that was read, and of no namesake.
func Delete(ctx context.Context, c *caller.Client, s *Subject) error {
	if err := c.Delete(ctx, s.Blank(), client.Preconditions{UID: new(s.Object.GetUID())}); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("cannot delete %s: %w", s.Address, err)
	}
	return nil
}
