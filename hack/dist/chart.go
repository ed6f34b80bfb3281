package main

import (
	"embed"
	"fmt"
	"io/fs"
	"strings"

	"github.com/troth-platform/troth/internal/install"
	"github.com/troth-platform/troth/lib/manifest"
	"github.com/troth-platform/troth/lib/version"
)

//go:embed chart
var chartSource embed.FS

// chart holds the manifests as data, which its template adjusts, so it cannot drift from what troth install applies.
func chart(image string, license []byte) ([]byte, error) {
	entries := []entry{file("troth/LICENSE", 0o644, license)}
	filled := strings.NewReplacer("@VERSION@", version.Number, "@IMAGE@", image)
	if err := fs.WalkDir(chartSource, "chart", func(name string, found fs.DirEntry, err error) error {
		if err != nil || found.IsDir() {
			return err
		}
		content, err := chartSource.ReadFile(name)
		entries = append(entries, file("troth"+strings.TrimPrefix(name, "chart"), 0o644, []byte(filled.Replace(string(content)))))
		return err
	}); err != nil {
		return nil, err
	}
	objects, err := install.Manifests()
	if err != nil {
		return nil, err
	}
	for _, object := range objects {
		content, err := manifest.Encode(object)
		if err != nil {
			return nil, err
		}
		entries = append(entries, file(fmt.Sprintf("troth/manifests/%s-%s.yaml", strings.ToLower(object.GetKind()), object.GetName()), 0o644, content))
	}
	return pack(entries)
}
