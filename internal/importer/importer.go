// Package importer translates the definitions of Crossplane, kro, Metacontroller and the first Kratix into Promises.
// Whatever it leaves out, it names. It does no I/O.
package importer

import (
	"bytes"
	"slices"

	"github.com/troth-platform/troth/internal/importer/crossplane"
	"github.com/troth-platform/troth/internal/importer/draft"
	"github.com/troth-platform/troth/internal/importer/kratix"
	"github.com/troth-platform/troth/internal/importer/kro"
	"github.com/troth-platform/troth/internal/importer/metacontroller"
	"github.com/troth-platform/troth/internal/importer/source"
)

// MaxFileBytes is the size of one file to import.
const MaxFileBytes = 16 << 20

// File is one of the user's.
type File struct {
	Name    string
	Content []byte
}

// Result has Promises only if it has no Problems.
type Result struct {
	// Promises is YAML, with a document for each definition.
	Promises []byte
	source.Findings
}

// Each format translates the documents that are its own, and marks them as used.
var formats = []func(source.Documents) []*draft.Draft{crossplane.Import, kro.Import, metacontroller.Import, kratix.Import}

// Import translates all the definitions in files, which may come in any order.
func Import(files []File) *Result {
	result := &Result{}
	var documents source.Documents
	for _, file := range files {
		if len(file.Content) > MaxFileBytes {
			result.At(file.Name).Refuse("is larger than %d MiB; give a file that holds only the definitions", MaxFileBytes>>20)
			continue
		}
		documents = append(documents, source.Read(file.Name, file.Content, &result.Findings)...)
	}
	var drafts []*draft.Draft
	for _, format := range formats {
		drafts = append(drafts, format(documents)...)
	}
	var printed [][]byte
	var apis []*servedAPI
	for i, d := range drafts {
		if first := slices.IndexFunc(drafts, func(other *draft.Draft) bool { return other.Name == d.Name }); first < i {
			d.From.Refuse("gives the Promise %s, as does %s; import them one at a time, and rename one", d.Name, drafts[first].From)
		}
		convertScalars(d)
		warnOfNesting(d, drafts)
		text, err := printPromise(&d.Promise)
		if err != nil {
			d.From.Refuse("%s", err)
		}
		printed, apis = append(printed, text), append(apis, check(d)...)
	}
	for _, d := range documents {
		if !d.Used {
			leaveOut(d, apis)
		}
	}
	if len(drafts) == 0 && len(result.Problems) == 0 {
		result.At("the files").Refuse("hold nothing to import; give a Composition, a ResourceGraphDefinition, a CompositeController with its CRD, or a Promise")
	}
	if len(result.Problems) == 0 {
		result.Promises = bytes.Join(printed, []byte("---\n"))
	}
	return result
}
