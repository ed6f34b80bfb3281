package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"os"
	"time"
)

type entry struct {
	tar.Header
	content []byte
}

func file(name string, mode int64, content []byte) entry {
	return entry{tar.Header{Name: name, Mode: mode, Size: int64(len(content))}, content}
}

// commandArchive holds the command under each name by which kubectl looks for a plugin and its completion.
func commandArchive(binary string, license []byte) ([]byte, error) {
	program, err := os.ReadFile(binary)
	if err != nil {
		return nil, err
	}
	entries := []entry{file("LICENSE", 0o644, license), file("troth", 0o755, program)}
	for _, alias := range []string{"kubectl-troth", "kubectl_complete-troth"} {
		entries = append(entries, entry{Header: tar.Header{Typeflag: tar.TypeSymlink, Name: alias, Linkname: "troth", Mode: 0o755}})
	}
	return pack(entries)
}

func pack(entries []entry) ([]byte, error) {
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	writer := tar.NewWriter(compressor)
	for _, each := range entries {
		each.ModTime = time.Unix(0, 0)
		if err := writer.WriteHeader(&each.Header); err != nil {
			return nil, err
		}
		if _, err := writer.Write(each.content); err != nil {
			return nil, err
		}
	}
	err := errors.Join(writer.Close(), compressor.Close())
	return packed.Bytes(), err
}
