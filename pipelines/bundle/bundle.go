// Package bundle collects what a pipeline's containers left in their folders,
// and carries it to the manager. It interprets nothing and needs no cluster, so
// local and in-cluster runs agree, and the runner that links it stays small.
package bundle

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/troth-platform/troth/lib/archive"
)

// The folders of the container contract.
const (
	InputDir    = "/kratix/input"
	OutputDir   = "/kratix/output"
	MetadataDir = "/kratix/metadata"
	// InputFile, in InputDir, holds the object.
	InputFile = "object.yaml"
)

// The files of MetadataDir that mean something to the platform.
const (
	StatusFile    = "status.yaml"
	SelectorsFile = "destination-selectors.yaml"
	ControlFile   = "workflow-control.yaml"
	// LegacySelectorsFile counts only in the pipeline of a Promise in the 2022 format.
	LegacySelectorsFile = "cluster-selectors.yaml"
)

// MaxMetadataBytes limits each of those files.
const MaxMetadataBytes = 256 << 10

// MaxInputBytes limits InputFile.
const MaxInputBytes = 16 << 20

var errLargeMetadata = fmt.Errorf("it is larger than the limit of %d KiB", MaxMetadataBytes>>10)

// Bundle is the raw result of a run.
type Bundle struct {
	// Output maps paths below OutputDir to their content.
	Output map[string][]byte
	// Dirs are the top-level folders of OutputDir, empty ones too.
	Dirs []string
	// Metadata holds those of the special files that exist.
	Metadata map[string][]byte
	// Refusal, if set, says why the folders could not be collected. It fails the pipeline.
	Refusal string
}

// How a Bundle's parts are named in its archive.
const (
	outputEntry   = "output"
	dirEntry      = "dir"
	metadataEntry = "metadata"
	refusalEntry  = "refusal"
)

// Write encodes the bundle.
func (b *Bundle) Write(to io.Writer) error { return archive.Write(to, b.entries()) }

// Pack is Write into memory.
func (b *Bundle) Pack() ([]byte, error) { return archive.Pack(b.entries()) }

func (b *Bundle) entries() map[string][]byte {
	entries := map[string][]byte{}
	for name, content := range b.Output {
		entries[outputEntry+"/"+name] = content
	}
	for name, content := range b.Metadata {
		entries[metadataEntry+"/"+name] = content
	}
	for _, name := range b.Dirs {
		entries[dirEntry+"/"+name] = nil
	}
	if b.Refusal != "" {
		entries[refusalEntry] = []byte(b.Refusal)
	}
	return entries
}

// Read decodes a bundle. One that is over the limits comes back as a refusal.
func Read(from io.Reader) (*Bundle, error) { return ReadAdmitted(from, nil) }

// ReadAdmitted is Read that asks admit before the bundle grows to a size in memory.
func ReadAdmitted(from io.Reader, admit func(size int64) error) (*Bundle, error) {
	entries, err := archive.ReadAdmitted(from, admit)
	if errors.Is(err, archive.ErrTooLarge) {
		return &Bundle{Refusal: err.Error()}, nil
	}
	if err != nil {
		return nil, err
	}
	result := &Bundle{Output: map[string][]byte{}, Metadata: map[string][]byte{}}
	for _, entry := range slices.Sorted(maps.Keys(entries)) {
		content := entries[entry]
		switch part, name, _ := strings.Cut(entry, "/"); part {
		case outputEntry:
			result.Output[name] = content
		case metadataEntry:
			if len(content) > MaxMetadataBytes {
				return &Bundle{Refusal: refused(MetadataDir, name, errLargeMetadata).Error()}, nil
			}
			result.Metadata[name] = content
		case dirEntry:
			result.Dirs = append(result.Dirs, name)
		case refusalEntry:
			result.Refusal = string(content)
		}
	}
	return result, nil
}
