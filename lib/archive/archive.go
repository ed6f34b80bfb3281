// Package archive packs a set of files into a gzipped tar and back, within the
// limits on a run's output. The same files always give the same bytes.
package archive

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
)

// Limits on the output of one run.
const (
	MaxBytes = 64 << 20
	MaxFiles = 20_000
)

const (
	// maxNameBytes is well above the longest path that a store takes, so that the usual refusal is the store's.
	maxNameBytes = 1500
	// maxPackedBytes bounds an archive, compressed or not: it allows for tar's headers and padding around each file.
	maxPackedBytes = MaxBytes + (MaxFiles+1)*entryBytes
	entryBytes     = 7 << 9
)

var errLongName = fmt.Errorf("%w: a path has more than 1024 bytes; shorten it", ErrTooLarge)

// ErrTooLarge is terminal: a retry would produce the same files.
var ErrTooLarge = errors.New("output too large")

// Budget counts files against the limits.
type Budget struct {
	bytes int64
	files int
}

var errTooManyBytes = fmt.Errorf("%w: more than %d MiB; split it across pipelines", ErrTooLarge, MaxBytes>>20)

// Spend accounts for one more file.
func (b *Budget) Spend(size int64) error {
	b.files++
	if b.files > MaxFiles {
		return fmt.Errorf("%w: more than %d files; split it across pipelines", ErrTooLarge, MaxFiles)
	}
	if size > MaxBytes-b.bytes {
		return errTooManyBytes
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

// Pack is Write into memory, of which it takes no more than the files need.
func Pack(files map[string][]byte) ([]byte, error) {
	size := 0
	for name, content := range files {
		size += len(name) + len(content) + len(content)>>10 + 64
	}
	// Pages that compression leaves unused are never touched.
	packed := bytes.NewBuffer(make([]byte, 0, size+256))
	err := Write(packed, files)
	return packed.Bytes(), err
}

// Read unpacks what Write packed.
func Read(from io.Reader) (map[string][]byte, error) { return ReadAdmitted(from, nil) }

// ReadAdmitted is Read that tells admit the size of all files so far, before the last of them takes any memory. It may wait or refuse.
func ReadAdmitted(from io.Reader, admit func(size int64) error) (map[string][]byte, error) {
	compressed, err := gzip.NewReader(&bounded{from: from, left: maxPackedBytes})
	if err != nil {
		return nil, err
	}
	entries, files := tar.NewReader(&bounded{from: compressed, left: maxPackedBytes}), map[string][]byte{}
	var budget Budget
	for names := int64(0); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			// A stream cut between two entries looks like the end to tar. gzip's checksum tells them apart.
			if n, err := compressed.Read(make([]byte, 1)); n > 0 || !errors.Is(err, io.EOF) {
				return nil, errors.Join(errors.New("the archive does not end after its last file"), err)
			}
			return files, nil
		}
		if err != nil {
			return nil, err
		}
		if len(header.Name) > maxNameBytes {
			return nil, errLongName
		}
		if header.Size < 0 {
			return nil, tar.ErrHeader
		}
		if err := budget.Spend(header.Size); err != nil {
			return nil, err
		}
		if names += int64(len(header.Name)); admit != nil {
			if err := admit(budget.bytes + names); err != nil {
				return nil, err
			}
		}
		content := make([]byte, header.Size)
		if _, err := io.ReadFull(entries, content); err != nil {
			return nil, err
		}
		// The name may be a slice of a much longer header.
		files[strings.Clone(header.Name)] = content
	}
}

// bounded ends a stream that goes on with no file to show for it.
type bounded struct {
	from io.Reader
	left int
}

func (b *bounded) Read(p []byte) (int, error) {
	if b.left < 0 {
		return 0, errTooManyBytes
	}
	n, err := b.from.Read(p)
	b.left -= n
	return n, err
}
