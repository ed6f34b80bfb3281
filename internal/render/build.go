package render

import (
	"context"
	"os"
	"path/filepath"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/internal/imagebuild"
	"github.com/troth-platform/troth/internal/offline"
	"github.com/troth-platform/troth/pipelines/container/local/images"
)

// Build brings up to date the images that are made from folders beside a Promise, so that a render never runs old code.
// name is the Promise's file or folder.
func (m *Machine) Build(ctx context.Context, name string, promise *api.Promise) (err error) {
	dir := name
	if info, err := os.Stat(name); err != nil || !info.IsDir() {
		dir = filepath.Dir(name)
	}
	if name == offline.Stdin || len(imagebuild.Targets(dir, promise)) == 0 {
		return nil
	}
	store := m.Images
	if store == nil {
		if store, err = images.Default(); err != nil {
			return err
		}
	}
	return imagebuild.Refresh(ctx, store, dir, promise, m.Progress)
}
