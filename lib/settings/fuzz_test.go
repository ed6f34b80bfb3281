package settings_test

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/troth-platform/troth/lib/settings"
)

// FuzzParse checks that settings which are accepted are usable, and are the same when an editor on Windows saves them.
func FuzzParse(f *testing.F) {
	f.Add("numberOfJobsToKeep: 0\nreconciliationInterval: -1h\nlogging: {level: debug}\n")
	f.Add("controllerLeaderElection:\n  leaseDuration: 30s\n  retryPeriod: 1s\nworkflows:\n  jobOptions: {defaultBackoffLimit: 2}\n")
	f.Add(`{"telemetry": {"headers": {"a": 1}}, "stateStoreReconciliationInterval": 0}`)
	f.Add("controllerLeaderElection: {retryPeriod: 500000h}")
	f.Fuzz(func(t *testing.T, text string) {
		g := NewWithT(t)
		parsed, err := settings.Parse([]byte(text))
		if err != nil {
			return
		}
		g.Expect(parsed.JobsKept).To(BeNumerically(">", 0))
		g.Expect(parsed.Interval.Duration).To(BeNumerically(">", 0))
		election := parsed.LeaderElection
		g.Expect(election.RetryPeriod.Duration).To(And(BeNumerically(">", 0), BeNumerically("<", election.RenewDeadline.Duration)))
		g.Expect(election.RenewDeadline.Duration).To(BeNumerically("<", election.LeaseDuration.Duration))
		if strings.ToValidUTF8(text, "") == text && !strings.ContainsAny(text, "\r\ufeff") {
			g.Expect(settings.Parse([]byte("\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")))).To(Equal(parsed))
		}
	})
}
