package store

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/troth-platform/troth/lib/store/internal/footprint"
)

const (
	maxPathBytes = 1024 // The longest key in S3.
	maxNameBytes = 255  // The longest name that a checkout can create.
)

// reservedName matches .git and .gitmodules as Windows and macOS may spell them.
// Servers refuse a whole push for one such entry.
var reservedName = regexp.MustCompile(`(?i)^(\.git|git~1|\.gitmodules|gitmod~[1-4]|gi7eba~[1-9])[. ]*(:.*)?$`)

// ValidatePath refuses a path that is not clean and relative, or that some store could not hold.
func ValidatePath(path string) error {
	if len(path) > maxPathBytes {
		return fmt.Errorf("path %.60q… has %d bytes, and the limit is %d; shorten it", path, len(path), maxPathBytes)
	}
	if err := pathFault(path); err != nil {
		return fmt.Errorf("path %q %w", path, err)
	}
	return nil
}

func pathFault(path string) error {
	switch {
	case path == "":
		return errors.New("is empty; give it a name")
	case path[0] == '/':
		return errors.New("is absolute; remove the leading slash")
	case !utf8.ValidString(path) || strings.ContainsFunc(path, unicode.IsControl):
		return errors.New("holds a control character or is not UTF-8; rename it")
	}
	for name := range strings.SplitSeq(path, "/") {
		if name == "" {
			return errors.New("has an empty segment; remove the extra slash")
		}
		if len(name) > maxNameBytes {
			return fmt.Errorf("has a segment of more than %d bytes; shorten it", maxNameBytes)
		}
		for part := range strings.SplitSeq(name, `\`) {
			if part == "." || part == ".." {
				return fmt.Errorf("holds %q; name the file directly", part)
			}
			if reserved(part) {
				return fmt.Errorf("holds %q, which Git reserves; rename it", part)
			}
		}
	}
	return nil
}

func reserved(name string) bool {
	// Few names need the expression, which would take most of a restart's time.
	name = strings.Map(dropInvisible, name)
	return strings.IndexAny(name, ".gG") == 0 && reservedName.MatchString(name)
}

func dropInvisible(r rune) rune {
	if r > unicode.MaxASCII && unicode.Is(unicode.Cf, r) {
		return -1
	}
	return r
}

// Content is Files and Markers together.
func (c Change) Content() map[string][]byte {
	content := make(map[string][]byte, len(c.Files)+len(c.Markers))
	maps.Copy(content, c.Files)
	maps.Copy(content, c.Markers)
	return content
}

// validate refuses a change that has a bad path or contradicts itself.
func (c Change) validate() error {
	content := c.Content()
	files := slices.Sorted(maps.Keys(content))
	for _, path := range slices.Concat(c.Dirs, files, c.Absent) {
		if err := ValidatePath(path); err != nil {
			return err
		}
	}
	for _, path := range slices.Concat(slices.Sorted(maps.Keys(c.Markers)), c.Absent) {
		if _, ok := c.Files[path]; ok {
			return fmt.Errorf("path %q is a file, and also a marker or to be removed; rename the file", path)
		}
	}
	for _, path := range c.Absent {
		if _, ok := c.Markers[path]; ok {
			return fmt.Errorf("path %q is to be both written and removed; choose one", path)
		}
	}
	folders := slices.Clone(c.Dirs)
	for _, path := range slices.Concat(c.Dirs, files) {
		folders = slices.AppendSeq(folders, footprint.Parents(path))
	}
	for _, folder := range folders {
		if _, ok := content[folder]; ok {
			return fmt.Errorf("path %q is both a file and a folder; rename one", folder)
		}
	}
	return nil
}
