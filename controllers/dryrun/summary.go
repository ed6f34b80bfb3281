package dryrun

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/internal/loop"
	"github.com/troth-platform/troth/lib/filediff"
	"github.com/troth-platform/troth/pipelines"
)

const (
	title = "# Kratix Dry Run Summary\n"
	// maxSummaryBytes is where a summary stops showing files. Counts and components are always listed.
	maxSummaryBytes = 512 << 10
	// maxShownBytes bounds one file or diff.
	maxShownBytes = 64 << 10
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

// request compares each pipeline's output, in order of name. partial are the steps whose output depends on a worker's answers.
func (s *summary) request(request pipelines.Owner, live, proposed output, partial map[string]string) {
	s.block("## Request %s of Promise %s", code(request.Namespace+"/"+request.Name), code(request.Promise))
	if len(live) == 0 {
		s.block("It has no live output.")
	}
	for _, pipeline := range sets.List(sets.KeySet(live).Union(sets.KeySet(proposed))) {
		changes, counts := filediff.Between(live[pipeline], proposed[pipeline]), map[filediff.Verb]int{}
		s.block("### Pipeline %s", code(pipeline))
		if waiting := partial[pipeline]; waiting != "" {
			changes = slices.DeleteFunc(changes, func(one filediff.Change) bool { return one.Verb == filediff.Removed })
			s.block("No worker answers a dry run, so removals and part of the output are not previewed: %s", code(waiting))
		}
		for _, one := range changes {
			counts[one.Verb]++
		}
		s.block("**%d added · %d modified · %d removed**", counts[filediff.Added], counts[filediff.Modified], counts[filediff.Removed])
		s.changes(changes)
	}
}

func (s *summary) changes(changes []filediff.Change) {
	for i, one := range changes {
		var text string
		if !s.full {
			text = fmt.Sprintf("#### %s: %s\n\n%s", one.Verb, code(one.Path), detail(one))
		}
		if s.full = s.full || !s.fits(text); s.full {
			s.block("Files not shown, since a summary stops at %d KiB: %d.", maxSummaryBytes>>10, len(changes)-i)
			return
		}
		s.block("%s", text)
	}
}

func detail(change filediff.Change) string {
	texts := change.Masked()
	if texts.Withheld == "" && change.Verb != filediff.Modified {
		return excerpt(language(change.Path), texts.Before+texts.After)
	}
	diff, withheld := texts.Unified("live", "proposed")
	if withheld != "" {
		return withheld
	}
	return excerpt("diff", diff)
}

func language(name string) string {
	switch strings.ToLower(path.Ext(name)) {
	case ".yaml", ".yml", ".json":
		return "yaml"
	}
	return "text"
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
