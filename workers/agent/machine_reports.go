package agent

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/troth-platform/troth/lib/answer"
	"github.com/troth-platform/troth/lib/layout"
	"github.com/troth-platform/troth/workers/agent/internal/command"
)

const noObjects = "the worker is a machine, which has no Kubernetes objects; place this output on a cluster"

// report tells the platform of each placement whose state is known. While a command has yet to
// give its verdict the last report stands, so neither a restart nor a repair makes a request flicker.
func (m *machine) report(ctx context.Context) {
	m.mu.Lock()
	defer m.mu.Unlock()
	shares := m.folder.State().Shares
	for id := range sets.KeySet(shares).Union(sets.KeySet(m.offers)) {
		offered, inStore := m.offers[id]
		if ctx.Err() != nil || inStore && offered.from != m.latest[id] {
			continue
		}
		// What the store does not speak for is reported as the folder has it.
		index, files := layout.Index{Placement: shares[id].Placement, Digest: shares[id].Digest}, len(shares[id].Files)
		if inStore {
			index, files = offered.from.index, len(offered.share.Files)
		}
		if found, known := m.findingOn(id); known && index.Digest != "" {
			report := summarize(index, slices.Repeat([]finding{found}, files), []finding{found})
			if len(index.Observations) > 0 {
				report.Answers = answer.Sheet{Problem: noObjects}.Encode(answer.MaxBytes)
			}
			m.reports.set(ctx, id, report)
		}
	}
}

func (m *machine) findingOn(id string) (found finding, known bool) {
	judge := func(flag string, trials *command.Trials) (finding, bool) {
		failure, known := trials.Verdict(id)
		if failure == (command.Failure{}) {
			return healthy(), known
		}
		return failed("%s %s", flag, failure), true
	}
	switch {
	case m.offers[id].flaw != nil:
		return failed("%s", m.offers[id].flaw), true
	case m.refused[id] != nil:
		return failed("%s", m.refused[id]), true
	case m.isPending(id):
		return judge("--on-change", &m.onChange)
	case m.hasHealth(id):
		return judge("--health", &m.health)
	}
	return healthy(), true
}
