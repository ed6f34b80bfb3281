package bundle_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"io"
	"maps"
	"reflect"
	"strings"
	"testing"

	"github.com/troth-platform/troth/lib/archive"
	"github.com/troth-platform/troth/pipelines/bundle"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// FuzzRead mutates the tar, since gzip's checksum would refuse nearly every change to the whole.
func FuzzRead(f *testing.F) {
	for _, seed := range []bundle.Bundle{
		{Refusal: "no"},
		{Output: map[string][]byte{"a/é" + strings.Repeat("x", 200): []byte("1"), "b": nil}, Dirs: []string{"a"}, Metadata: map[string][]byte{bundle.StatusFile: []byte("a: b")}},
	} {
		f.Add(must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(must(seed.Pack())))))))
	}
	f.Fuzz(func(t *testing.T, plain []byte) {
		var packed bytes.Buffer
		compressed := must(gzip.NewWriterLevel(&packed, gzip.NoCompression))
		must(compressed.Write(plain))
		must(0, compressed.Close())
		read, err := bundle.Read(bytes.NewReader(packed.Bytes()))
		if err != nil || read.Refusal != "" {
			return
		}
		listed := map[string][]byte{}
		for entries := tar.NewReader(bytes.NewReader(plain)); ; {
			header, err := entries.Next()
			if err != nil {
				break
			}
			listed[header.Name] = must(io.ReadAll(entries))
		}
		if files := must(archive.Read(&packed)); !maps.EqualFunc(files, listed, bytes.Equal) {
			t.Fatalf("read as %q what tar lists as %q", files, listed)
		}
		// A name that tar cannot write is no valid path, and is refused later.
		if again, err := read.Pack(); err == nil && !reflect.DeepEqual(must(bundle.Read(bytes.NewReader(again))), read) {
			t.Fatalf("%+v changed when it was written and read", read)
		}
	})
}

func FuzzDamagedArchive(f *testing.F) {
	f.Add("dir/file", []byte("content"), uint16(30), byte(1), false)
	f.Add("é\n", []byte{}, uint16(60), byte(0), true)
	f.Fuzz(func(t *testing.T, name string, content []byte, at uint16, flip byte, cut bool) {
		files := map[string][]byte{"first": []byte("1"), "x" + name: content}
		packed, err := archive.Pack(files)
		if err != nil || len(name) > 1024 {
			return
		}
		where := int(at) % len(packed)
		if packed[where] ^= flip; cut {
			packed = packed[:where]
		}
		switch read, err := archive.Read(bytes.NewReader(packed)); {
		case err != nil && flip == 0 && !cut:
			t.Fatal(err)
		case err == nil && (cut || !maps.EqualFunc(read, files, bytes.Equal)):
			t.Fatalf("%q was damaged, and read as %q", files, read)
		}
	})
}
