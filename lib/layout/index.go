package layout

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/troth-platform/troth/lib/names"
)

// IndexDir is the folder, below a Destination's root, that holds the indexes.
const IndexDir = ".troth"

// CanaryID is the placement id of a Destination's canary files.
const CanaryID = "canary"

// The formats of an index: plain, with questions, and with kinds to keep.
const (
	indexVersion   = 1
	askingVersion  = 2
	keepingVersion = 3
)

// The order in which an agent applies placements.
const (
	OrderDependency = 0
	OrderResource   = 1
)

// Index tells an agent what one placement consists of. It is written with its
// files, or after them, and an agent acts only when their hashes match.
//
// A missing index means nothing: the store may have been damaged or rewound.
// Only an index that says Removed makes an agent delete a placement's objects.
type Index struct {
	Version int    `json:"version"`
	ID      string `json:"id"`
	// Placement is the WorkPlacement, as namespace/name. Canaries have none.
	Placement string `json:"placement,omitempty"`
	// Digest changes whenever Removed, UID, Files, Aggregated, Keep or Questions does. Reports quote it.
	Digest  string `json:"digest"`
	Order   int    `json:"order"`
	Removed bool   `json:"removed,omitempty"`
	// UID is a removed WorkPlacement's, so that a report on an earlier namesake confirms nothing.
	UID   string        `json:"uid,omitempty"`
	Files []IndexedFile `json:"files,omitempty"`
	// Aggregated names the file that Files are joined into, in the layout aggregatedYAML.
	Aggregated string `json:"aggregated,omitempty"`
	// KeepDropped holds back the deletion of objects that have left the files, since
	// another placement may be about to list them. It says nothing of health, so Digest leaves it out.
	KeepDropped bool `json:"keepDropped,omitempty"`
	// Keep lists the kinds that stay on the worker when they leave the files, or when the placement is removed.
	Keep []string `json:"keep,omitempty"`
	// Serial orders the indexes of one id, and 0 is in no order. Digest leaves it out.
	Serial int64 `json:"serial,omitempty"`
	// Owner is the same for all placements of one Promise or request. Digest leaves it out.
	Owner string `json:"owner,omitempty"`
	Questions
}

// IndexedFile is one file of a placement.
type IndexedFile struct {
	// Path is relative to the Destination's root. With Aggregated it only names the file: see StoredAt.
	Path   string `json:"path"`
	SHA256 string `json:"sha256"`
}

// NewIndex describes files, whose paths are relative to the Destination's root.
func NewIndex(id, placement string, order int, files map[string][]byte) Index {
	index := Index{Version: indexVersion, ID: id, Placement: placement, Order: order}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		index.Files = append(index.Files, IndexedFile{Path: name, SHA256: FileHash(files[name])})
	}
	return index.withDigest()
}

// NewTombstone is the index of a placement whose objects are to be deleted.
func NewTombstone(id, placement string, order int, uid string) Index {
	return Index{Version: indexVersion, ID: id, Placement: placement, Order: order, Removed: true, UID: uid}.withDigest()
}

// Keeping adds kinds to keep, in a format that an agent which would delete them refuses. It comes after Asking.
func (i Index) Keeping(kinds []string) Index {
	if len(kinds) == 0 {
		return i
	}
	i.Version, i.Keep = keepingVersion, kinds
	return i.withDigest()
}

func (i Index) withDigest() Index {
	parts := []string{strconv.FormatBool(i.Removed) + i.UID}
	for _, file := range i.Files {
		parts = append(parts, file.Path, file.SHA256)
	}
	if i.Aggregated != "" {
		parts = append(parts, i.Aggregated)
	}
	if asked := i.Fingerprint(); asked != "" {
		parts = append(parts, asked)
	}
	if len(i.Keep) > 0 {
		parts = append(parts, "keep "+strings.Join(i.Keep, ","))
	}
	i.Digest = names.ID(parts...)
	return i
}

// FileHash is the hash that an index holds for a file.
func FileHash(content []byte) string {
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:])
}

// IndexPath is where a placement's index lies, below the Destination's root. It
// has no extension, because Flux and Argo CD descend into dot-folders.
func IndexPath(id string) string { return path.Join(IndexDir, id[:2], id) }

// IndexID is the id whose IndexPath is name, if there is one.
func IndexID(name string) (id string, found bool) {
	rest, below := strings.CutPrefix(name, IndexDir+"/")
	start, id, _ := strings.Cut(rest, "/")
	if !below || len(start) != 2 || !strings.HasPrefix(id, start) || strings.Contains(id, "/") {
		return "", false
	}
	return id, true
}

// Encode gives the index's file.
func (i Index) Encode() []byte {
	content, _ := json.MarshalIndent(i, "", "  ") //nolint:errchkjson // Strings, numbers and booleans always encode.
	return append(content, '\n')
}

// ErrLaterFormat means that an index was written by a later release, in a format that this one does not know.
var ErrLaterFormat = errors.New("upgrade the agent")

// ParseIndex reads an index's file, and refuses one that was edited or is of a later format.
func ParseIndex(content []byte) (Index, error) {
	// In a later format, any other field may have another type.
	var format struct {
		Version int `json:"version"`
	}
	if json.Unmarshal(content, &format) == nil && format.Version > keepingVersion {
		return Index{}, fmt.Errorf("index format %d is later than the formats up to %d that this agent reads; %w", format.Version, keepingVersion, ErrLaterFormat)
	}
	var index Index
	if err := json.Unmarshal(content, &index); err != nil {
		return Index{}, fmt.Errorf("not a placement index: %w", err)
	}
	if index.Version < indexVersion {
		return Index{}, fmt.Errorf("not a placement index: there is no format %d", index.Version)
	}
	if index.Digest != index.withDigest().Digest {
		return Index{}, fmt.Errorf("index %q does not match its digest; the platform restores edited files", index.ID)
	}
	// The digest leaves the serial out, and an edited one must not keep an agent from every later index.
	if index.Serial < 0 || index.Serial > maxSerial || OfTombstone(index.Serial) != index.Removed {
		index.Serial = 0
	}
	return index, nil
}
