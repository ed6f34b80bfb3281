package destination

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	troth "github.com/troth-platform/troth/api/troth/v1alpha1"
	"github.com/troth-platform/troth/controllers/internal/loop"
)

var (
	started   = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	reporting = loop.True("Reporting", "The agent is reporting")
	silent    = loop.False("Silent", "")
	never     = loop.Unknown(api.NeverConnectedReason, "")
)

func second(n int) time.Time { return started.Add(time.Duration(n) * time.Second) }

// beat is a Lease that the manager sees at one second, and that bears another.
type beat struct {
	seen, stamped int
	doubt         string
	seconds       int32
	protocol      int32
}

func (b beat) lease() *coordinationv1.Lease {
	return &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{troth.HeartbeatAnnotation: troth.Heartbeat{Doubt: b.doubt, Release: troth.Release{OldestProtocol: b.protocol, NewestProtocol: b.protocol}}.Encode()}},
		Spec:       coordinationv1.LeaseSpec{RenewTime: &metav1.MicroTime{Time: second(b.stamped)}, LeaseDurationSeconds: &b.seconds},
	}
}

var _ = DescribeTable("contact with an agent, for a manager that started at second 0",
	func(was loop.Verdict, beats []beat, now int, reason string, holdsFor time.Duration) {
		heard := contact{}.hear(&coordinationv1.Lease{}, started)
		for _, b := range beats {
			heard = heard.hear(b.lease(), second(b.seen))
		}
		verdict, left := heard.judge(was, second(now))
		Expect(verdict.Reason).To(Equal(reason))
		Expect(left).To(Equal(holdsFor))
	},
	Entry("no agent yet", loop.Verdict{}, nil, 500, api.NeverConnectedReason, enrolmentCheck),
	Entry("a first heartbeat", never, []beat{{seen: 5, stamped: 5}}, 6, "Reporting", 39*time.Second),
	Entry("a Lease that has run out", reporting, []beat{{seen: 5, stamped: 5}}, 45, "Silent", enrolmentCheck),
	Entry("the same Lease seen again", reporting, []beat{{seen: 5, stamped: 5}, {seen: 44, stamped: 5}}, 45, "Silent", enrolmentCheck),
	Entry("a worker whose clock is an hour slow", never, []beat{{seen: 5, stamped: -3595}, {seen: 15, stamped: -3585}}, 16, "Reporting", 39*time.Second),
	Entry("a dead worker whose clock was an hour fast", silent, []beat{{seen: 0, stamped: 3600}}, 1, "Silent", enrolmentCheck),
	Entry("an old Lease just after a restart", reporting, []beat{{seen: 0, stamped: -600}}, 10, "Reporting", 30*time.Second),
	Entry("an old Lease a period after a restart", reporting, []beat{{seen: 0, stamped: -600}}, 40, "Silent", enrolmentCheck),
	Entry("a restart while the worker is silent", silent, []beat{{seen: 0, stamped: -600}}, 1, "Silent", enrolmentCheck),
	Entry("a restore that brought back a Lease and no status", loop.Verdict{}, []beat{{seen: 0, stamped: -600}}, 1, "Silent", enrolmentCheck),
	Entry("a Lease that was deleted before a restart", reporting, nil, 41, "Silent", enrolmentCheck),
	Entry("a brief doubt", reporting, []beat{{seen: 50, stamped: 50}, {seen: 60, stamped: 60, doubt: "x"}}, 61, "Reporting", 29*time.Second),
	Entry("a lasting doubt", reporting, []beat{{seen: 50, stamped: 50}, {seen: 89, stamped: 89, doubt: "x"}}, 90, "CannotVouch", 39*time.Second),
	Entry("a silent worker that is back with doubts", silent, []beat{{seen: 90, stamped: 90, doubt: "x"}}, 90, "CannotVouch", 40*time.Second),
	Entry("a new agent that is starting", never, []beat{{seen: 90, stamped: 90, doubt: "x"}}, 91, "Starting", 39*time.Second),
	Entry("a new agent that never gets started", never, []beat{{seen: 90, stamped: 90, doubt: "x"}, {seen: 130, stamped: 130, doubt: "x"}}, 130, "CannotVouch", 40*time.Second),
	Entry("an agent that is replaced by one of a later protocol", reporting, []beat{{seen: 5, stamped: 5}, {seen: 6, stamped: 6, protocol: 9}}, 6, api.IncompatibleReason, 40*time.Second),
	Entry("such an agent that stops", silent, []beat{{seen: 6, stamped: 6, protocol: 9}}, 46, "Silent", enrolmentCheck),
	Entry("such an agent that is replaced in turn", silent, []beat{{seen: 6, stamped: 6, protocol: 9}, {seen: 7, stamped: 7, protocol: 1}}, 7, "Reporting", 40*time.Second),
	Entry("a Lease that claims a year", never, []beat{{seen: 0, stamped: 0, seconds: 365 * 86400}}, 0, "Reporting", troth.MaxSilence),
)

var _ = DescribeTable("a heartbeat, for a manager that speaks protocols 2 and 3",
	func(heartbeat, want string) {
		told := troth.HeartbeatOf(&metav1.ObjectMeta{Annotations: map[string]string{troth.HeartbeatAnnotation: heartbeat}})
		Expect(told.MismatchWith(troth.Release{OldestProtocol: 2, NewestProtocol: 3})).To(Equal(want))
	},
	Entry("that names no protocol", `{"mode": "apply"}`, "The agent speaks protocol 1, and the manager protocols 2 to 3; upgrade the agent with troth worker join"),
	Entry("from an older agent", `{"oldestProtocol": 1, "newestProtocol": 2}`, ""),
	Entry("from a newer agent", `{"oldestProtocol": 3, "newestProtocol": 4}`, ""),
	Entry("from one that is too new, with fields of other types", `{"doubt": [], "oldestProtocol": 4, "newestProtocol": 5}`,
		"The agent speaks protocols 4 to 5, and the manager protocols 2 to 3; upgrade the platform with troth install, or join the worker again with the platform's version"),
)
