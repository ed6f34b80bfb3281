package dryrun

import (
	"bytes"
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/pmezard/go-difflib/difflib"
	"k8s.io/apimachinery/pkg/util/sets"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/internal/loop"
	"github.com/troth-platform/troth/lib/sops"
	"github.com/troth-platform/troth/pipelines"
)

const (
	title = "# Kratix Dry Run Summary\n"
	// maxSummaryBytes is where a summary stops showing files. Counts and components are always listed.
	maxSummaryBytes = 512 << 10
	// maxShownBytes bounds one file or diff.
	maxShownBytes = 64 << 10
	// Comparing lines takes quadratic time at worst.
	maxComparedLines = 10000
	maxReadBytes     = 1 << 20
)

// summary is the Markdown that says what would change.
type summary struct {
	body strings.Builder
	full bool
}

func (s *summary) String() string { return title + s.body.String() }

func (s *summary) block(format string, args ...any) {
	s.body.WriteString("\n" + fmt.Sprintf(format, args...) + "\n")
}

// fits reports whether there is room for text, which is optional.
func (s *summary) fits(text string) bool { return s.body.Len()+len(text) <= maxSummaryBytes }

// change is what would happen to a file.
type change struct {
	verb, path    string
	before, after []byte
	// generating is true of a file that a kustomization makes a Secret of.
	generating bool
}

const (
	added    = "Added"
	modified = "Modified"
	removed  = "Removed"
)

func changesBetween(live, proposed map[string][]byte) (changes []change) {
	generating := sops.Generating(live).Union(sops.Generating(proposed))
	for _, name := range sets.List(sets.KeySet(live).Union(sets.KeySet(proposed))) {
		before, was := live[name]
		after, is := proposed[name]
		switch {
		case !was:
			changes = append(changes, change{added, name, nil, after, generating.Has(name)})
		case !is:
			changes = append(changes, change{removed, name, before, nil, generating.Has(name)})
		case !bytes.Equal(before, after):
			changes = append(changes, change{modified, name, before, after, generating.Has(name)})
		}
	}
	return changes
}

// request compares each pipeline's output, in order of name. partial are the steps whose output depends on a worker's answers.
func (s *summary) request(request pipelines.Owner, live, proposed output, partial map[string]string) {
	s.block("## Request %s of Promise %s", code(request.Namespace+"/"+request.Name), code(request.Promise))
	if len(live) == 0 {
		s.block("It has no live output.")
	}
	for _, pipeline := range sets.List(sets.KeySet(live).Union(sets.KeySet(proposed))) {
		changes, counts := changesBetween(live[pipeline], proposed[pipeline]), map[string]int{}
		s.block("### Pipeline %s", code(pipeline))
		if waiting := partial[pipeline]; waiting != "" {
			changes = slices.DeleteFunc(changes, func(one change) bool { return one.verb == removed })
			s.block("No worker answers a dry run, so removals and part of the output are not previewed: %s", code(waiting))
		}
		for _, one := range changes {
			counts[one.verb]++
		}
		s.block("**%d added · %d modified · %d removed**", counts[added], counts[modified], counts[removed])
		s.changes(changes)
	}
}

func (s *summary) changes(changes []change) {
	for i, one := range changes {
		var text string
		if !s.full {
			text = fmt.Sprintf("#### %s: %s\n\n%s", one.verb, code(one.path), one.detail())
		}
		if s.full = s.full || !s.fits(text); s.full {
			s.block("Files not shown, since a summary stops at %d KiB: %d.", maxSummaryBytes>>10, len(changes)-i)
			return
		}
		s.block("%s", text)
	}
}

func (c change) detail() string {
	switch {
	case !isText(c.before) || !isText(c.after):
		return "Not shown: it is not UTF-8 text."
	case max(len(c.before), len(c.after)) > maxReadBytes:
		return fmt.Sprintf("Not shown: it is larger than %d MiB.", maxReadBytes>>20)
	}
	before, after, ok := redact(c.before, c.after)
	switch {
	case !ok || c.generating:
		return "Not shown: it may hold the values of a Secret."
	case c.verb != modified:
		return excerpt(language(c.path), before+after)
	case before == after:
		return "Only its comments or layout differ, which are not shown beside a Secret."
	}
	diff := difflib.UnifiedDiff{A: lines(before), B: lines(after), FromFile: "live", ToFile: "proposed", Context: 3}
	if max(len(diff.A), len(diff.B)) > maxComparedLines {
		return fmt.Sprintf("Not compared: it has more than %d lines.", maxComparedLines)
	}
	// Writing to memory cannot fail.
	text, _ := difflib.GetUnifiedDiffString(diff)
	return excerpt("diff", text)
}

func isText(content []byte) bool { return utf8.Valid(content) && !bytes.ContainsRune(content, 0) }

func language(name string) string {
	switch strings.ToLower(path.Ext(name)) {
	case ".yaml", ".yml", ".json":
		return "yaml"
	}
	return "text"
}

func lines(text string) []string {
	all := slices.Collect(strings.Lines(text))
	if last := len(all) - 1; last >= 0 && !strings.HasSuffix(text, "\n") {
		all[last] += "\n\\ No newline at end of file\n"
	}
	return all
}

func excerpt(language, text string) string {
	if len(text) <= maxShownBytes {
		return fenced(language, text)
	}
	return fenced(language, strings.ToValidUTF8(text[:maxShownBytes], "")) + fmt.Sprintf("\n\nOnly the first %d KiB are shown.", maxShownBytes>>10)
}

// components lists how each one fared. Why one failed stays out of the store, since it quotes a pipeline's log.
func (s *summary) components(below parts) {
	if below.verdict == (loop.Verdict{}) {
		return
	}
	s.block("### Components")
	if len(below.all) == 0 {
		s.block("They are not previewed; the DryRun's condition %s says why.", code(api.ComponentsSucceededCondition))
		return
	}
	var items []string
	for _, one := range below.all {
		items = append(items, fmt.Sprintf("- **%s**: %s of Promise %s (DryRun %s)", one.Phase, code(one.Namespace+"/"+one.Request), code(one.Promise), code(one.DryRun)))
	}
	s.block("%s", strings.Join(items, "\n"))
}

// fold appends the summary of a component, whole or not at all, so that no fence is cut.
func (s *summary) fold(file, text string) {
	if body, ours := strings.CutPrefix(text, title); ours && s.fits(body) {
		s.body.WriteString(body)
	} else {
		s.block("One component is not shown here; see %s.", code(file))
	}
}
