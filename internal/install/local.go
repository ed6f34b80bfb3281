package install

import (
	"context"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/troth-platform/troth/config"
	"github.com/troth-platform/troth/lib/manifest"
)

const localRoleFile = "local/role.yaml"

// AllowLocal gives the manager's account what it needs to run pipelines itself, and to register its webhooks.
func AllowLocal(ctx context.Context, cluster client.Client) error {
	content, err := config.Manifests.ReadFile(localRoleFile)
	if err != nil {
		return err
	}
	objects, err := manifest.Parse(map[string][]byte{localRoleFile: content})
	if err != nil {
		return err
	}
	i := installer{Client: cluster}
	for _, object := range objects {
		if err := i.apply(ctx, object.Unstructured); err != nil {
			return fmt.Errorf("applying %s: %w", i.describe(object), err)
		}
	}
	return nil
}
