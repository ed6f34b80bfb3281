// Package archive packs a set of files into a gzipped tar and back, within the
// limits on a run's output. The same files always give the same bytes.
package archive

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
)

// Limits on the output of one run.
const (
	MaxBytes = 64 << 20
	MaxFiles = 20_000
)

// ErrTooLarge is terminal: a retry would produce the same files.
var ErrTooLarge = errors.New("output too large")

// Budget counts files against the limits.
type Budget struct {
	bytes int64
	files int
}

// Spend accounts for one more file.
func (b *Budget) Spend(size int64) error {
	b.files++
	if b.files > MaxFiles {
		return fmt.Errorf("%w: more than %d files; split it across pipelines", ErrTooLarge, MaxFiles)
	}
	if size > MaxBytes-b.bytes {
		return fmt.Errorf("%w: more than %d MiB; split it across pipelines", ErrTooLarge, MaxBytes>>20)
	}
	b.bytes += size
	return nil
}

// Left is how many more bytes fit.
func (b *Budget) Left() int64 { return MaxBytes - b.bytes }

// Write packs files.
func Write(to io.Writer, files map[string][]byte) error {
	compressed := gzip.NewWriter(to)
	entries := tar.NewWriter(compressed)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if err := entries.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(files[name]))}); err != nil {
			return err
		}
		if _, err := entries.Write(files[name]); err != nil {
			return err
		}
	}
	return errors.Join(entries.Close(), compressed.Close())
}

// Read unpacks what Write packed.
func Read(from io.Reader) (map[string][]byte, error) {
	compressed, err := gzip.NewReader(from)
	if err != nil {
		return nil, err
	}
	entries, files := tar.NewReader(compressed), map[string][]byte{}
	var budget Budget
	for {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			// A stream cut between two entries looks like the end to tar. gzip's checksum tells them apart.
			if _, err := compressed.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
				return nil, errors.Join(errors.New("the archive does not end after its last file"), err)
			}
			return files, nil
		}
		if err != nil {
			return nil, err
		}
		if err := budget.Spend(header.Size); err != nil {
			return nil, err
		}
		content := make([]byte, header.Size)
		if _, err := io.ReadFull(entries, content); err != nil {
			return nil, err
		}
		files[header.Name] = content
	}
}
