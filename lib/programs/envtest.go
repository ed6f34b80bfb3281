package programs

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/sha512"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"runtime"

	"k8s.io/apimachinery/pkg/util/version"
	"sigs.k8s.io/yaml"
)

const (
	envtestIndexURL = "https://raw.githubusercontent.com/kubernetes-sigs/controller-tools/HEAD/envtest-releases.yaml"
	maxIndexSize    = 16 << 20
	maxArchiveSize  = 512 << 20
	maxProgramSize  = 1 << 30
)

// envtestIndex lists setup-envtest's archives by release, then by file name.
type envtestIndex struct {
	Releases map[string]map[string]envtestArchive `json:"releases"`
}

type envtestArchive struct {
	SHA512 string `json:"hash"`
	URL    string `json:"selfLink"`
}

// envtestRelease reads setup-envtest's index itself: the envtest library
// downloads only as part of starting a control plane, and cannot be cancelled.
func envtestRelease() source {
	return source{name: "setup-envtest's releases", key: "envtest-" + kubernetesSeries, install: installEnvtest}
}

func installEnvtest(ctx context.Context, prefix string) error {
	indexURL := cmp.Or(os.Getenv("TROTH_ENVTEST_INDEX"), envtestIndexURL)
	data, err := download(ctx, indexURL, maxIndexSize)
	if err != nil {
		return err
	}
	var index envtestIndex
	if err := yaml.Unmarshal(data, &index); err != nil {
		return fmt.Errorf("reading the index: %w", err)
	}
	archive, err := index.newest(runtime.GOOS + "-" + runtime.GOARCH)
	if err != nil {
		return err
	}
	if data, err = download(ctx, archive.URL, maxArchiveSize); err != nil {
		return err
	}
	if fmt.Sprintf("%x", sha512.Sum512(data)) != archive.SHA512 {
		return errors.New("the archive does not have the checksum that the index gives")
	}
	return unpack(data, filepath.Join(prefix, "bin"))
}

// newest picks the last stable release of kubernetesSeries that was built for platform.
func (index envtestIndex) newest(platform string) (envtestArchive, error) {
	var newest *version.Version
	var chosen envtestArchive
	for name, archives := range index.Releases {
		release, err := version.ParseSemantic(name)
		if err != nil || release.PreRelease() != "" || fmt.Sprintf("%d.%d", release.Major(), release.Minor()) != kubernetesSeries {
			continue
		}
		archive, built := archives[fmt.Sprintf("envtest-%s-%s.tar.gz", name, platform)]
		if built && (newest == nil || newest.LessThan(release)) {
			newest, chosen = release, archive
		}
	}
	if newest == nil {
		return chosen, fmt.Errorf("the index has no Kubernetes %s for %s", kubernetesSeries, platform)
	}
	return chosen, nil
}

func download(ctx context.Context, url string, limit int64) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil) //nolint:gosec // The user chooses the index.
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request) //nolint:gosec // As above.
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s", request.URL.Redacted(), response.Status)
	}
	data, err := io.ReadAll(http.MaxBytesReader(nil, response.Body, limit))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", request.URL.Redacted(), err)
	}
	return data, nil
}

// unpack writes the archive's regular files into dir, leaving out their folders.
func unpack(archive []byte, dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	plain, err := gzip.NewReader(bytes.NewReader(archive))
	if err != nil {
		return err
	}
	entries := tar.NewReader(plain)
	for {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if header.Typeflag != tar.TypeReg {
			continue
		}
		if header.Size > maxProgramSize {
			return fmt.Errorf("%s has %d bytes, limit %d", header.Name, header.Size, maxProgramSize)
		}
		file, err := os.OpenFile(filepath.Join(dir, path.Base(header.Name)), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o755)
		if err != nil {
			return err
		}
		_, err = io.CopyN(file, entries, header.Size)
		if err := errors.Join(err, file.Close()); err != nil {
			return err
		}
	}
}
