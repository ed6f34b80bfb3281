package agent

import (
	"cmp"
	"context"
	"maps"
	"time"

	troth "github.com/troth-platform/troth/api/troth/v1alpha1"
)

const unfollowedMessage = "The agent does not follow these objects, since it finds no index that matches their files; " +
	"if that lasts, check that its path and store are the Destination's"

// unfollowed withdraws the verdicts on placements that the store no longer shows whole. Their objects
// are left alone, so nothing would tell if they failed.
type unfollowed struct {
	reports *reporter
	// grace lets a write in progress end, and the platform repair the store.
	grace time.Duration
	since map[string]time.Time
}

// pulled tells whether a verdict is about to be withdrawn.
func (u *unfollowed) pulled(ctx context.Context, placements map[string]*placement, now time.Time) (pending bool) {
	since := map[string]time.Time{}
	for id, report := range u.reports.standing() {
		if p := placements[id]; p != nil && !p.unsettled || id == troth.StoreReportName || report.State == troth.ReportRemoved || report.Message == unfollowedMessage {
			continue
		}
		if since[id] = cmp.Or(u.since[id], now); now.Sub(since[id]) < u.grace {
			pending = true
			continue
		}
		report.State, report.Message, report.ReadyObjects, report.Answers = troth.ReportProgressing, unfollowedMessage, 0, ""
		u.reports.set(ctx, id, report)
	}
	u.since = since
	return pending
}

// standing gives the reports that the platform has, or is about to.
func (r *reporter) standing() map[string]troth.Report {
	r.mu.Lock()
	defer r.mu.Unlock()
	reports := maps.Clone(r.seen)
	maps.Copy(reports, r.wanted)
	return reports
}
