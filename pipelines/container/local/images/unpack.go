package images

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"

	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// Unpack writes the image's files to a new folder. They all belong to the
// caller, and devices and set-ID bits are left out, so it needs no privilege.
func (i *Image) Unpack(ctx context.Context, dir string) error {
	archive, _ := i.Archive()
	image, err := tarball.ImageFromPath(archive, nil)
	if err == nil {
		flat := mutate.Extract(image)
		defer flat.Close()
		err = untar(ctx, flat, dir)
	}
	if err != nil {
		return fmt.Errorf("cannot unpack image %s: %w", i.Name, err)
	}
	return nil
}

// untar writes nothing outside dir.
func untar(ctx context.Context, from io.Reader, dir string) error {
	if err := os.Mkdir(dir, 0o755); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()

	// Links come last: a flattened image lists upper layers first, so a link may precede its target.
	var symbolic, hard []*tar.Header
	entries := tar.NewReader(from)
	content := &boundedReader{ctx: ctx, from: entries, left: maxBytes}
	for count := 0; ; count++ {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}
		if count == maxFiles {
			return errTooLarge
		}
		name := rooted(header.Name)
		if err := root.MkdirAll(path.Dir(name), 0o755); err != nil {
			return err
		}
		switch header.Typeflag {
		case tar.TypeDir:
			err = errors.Join(root.MkdirAll(name, 0o755), root.Chmod(name, header.FileInfo().Mode()&(fs.ModePerm|fs.ModeSticky)|0o700))
		case tar.TypeReg:
			err = writeFile(root, name, header, content)
		case tar.TypeSymlink:
			symbolic = append(symbolic, header)
		case tar.TypeLink:
			hard = append(hard, header)
		}
		if err != nil {
			return err
		}
	}
	// mutate.Extract ends the tar properly even when it fails, and reports the error after that.
	if _, err := io.Copy(io.Discard, from); err != nil {
		return err
	}
	for _, link := range symbolic {
		// A folder of an upper layer hides a link of a lower one.
		if err := root.Symlink(link.Linkname, rooted(link.Name)); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	for _, link := range hard {
		if err := root.Link(rooted(link.Linkname), rooted(link.Name)); err != nil {
			return err
		}
	}
	return nil
}

func rooted(name string) string { return path.Join(".", path.Clean("/"+name)) }

func writeFile(root *os.Root, name string, header *tar.Header, content io.Reader) error {
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	// Python, for one, trusts its compiled files by their sources' times.
	return errors.Join(err, file.Chmod(header.FileInfo().Mode().Perm()|0o400), file.Close(), root.Chtimes(name, header.ModTime, header.ModTime))
}
