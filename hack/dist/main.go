// Command dist packs a release into a folder: an archive for each binary, the install
// manifest, the Helm chart and their checksums. The same input always gives the same bytes.
//
//	go run ./hack/dist --out DIR --image NAME OS_ARCH/troth...
package main

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/troth-platform/troth/internal/install"
	"github.com/troth-platform/troth/lib/manifest"
	"github.com/troth-platform/troth/lib/version"
)

func main() {
	out := flag.String("out", "", "folder to write to")
	image := flag.String("image", install.DefaultImage, "the manager's image, in the manifest and the chart")
	flag.Parse()
	if err := run(".", *out, *image, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "dist:", err)
		os.Exit(1)
	}
}

func run(source, out, image string, binaries []string) error {
	if out == "" {
		return errors.New("usage: dist --out DIR [--image NAME] OS_ARCH/troth [OS_ARCH/troth ...]")
	}
	license, err := os.ReadFile(filepath.Join(source, "LICENSE"))
	if err != nil {
		return err
	}
	release := map[string][]byte{}
	if release["install.yaml"], err = installManifest(image); err != nil {
		return err
	}
	if release["troth-"+version.Number+".tgz"], err = chart(image, license); err != nil {
		return err
	}
	for _, binary := range binaries {
		name := fmt.Sprintf("troth_%s_%s.tar.gz", version.Number, filepath.Base(filepath.Dir(binary)))
		if release[name], err = commandArchive(binary, license); err != nil {
			return err
		}
	}
	release["checksums.txt"] = checksums(release)
	err = os.MkdirAll(out, 0o755)
	for name, content := range release {
		err = errors.Join(err, os.WriteFile(filepath.Join(out, name), content, 0o644))
	}
	return err
}

func installManifest(image string) ([]byte, error) {
	objects, err := install.ManifestsWith(image)
	if err != nil {
		return nil, err
	}
	documents := make([][]byte, len(objects))
	for i, object := range objects {
		if documents[i], err = manifest.Encode(object); err != nil {
			return nil, err
		}
	}
	return bytes.Join(documents, []byte("---\n")), nil
}

// checksums are in the format that sha256sum -c and shasum -c read.
func checksums(files map[string][]byte) (list []byte) {
	for _, name := range slices.Sorted(maps.Keys(files)) {
		list = fmt.Appendf(list, "%x  %s\n", sha256.Sum256(files[name]), name)
	}
	return list
}
