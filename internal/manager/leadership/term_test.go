package leadership

import (
	"context"
	"errors"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	clocktesting "k8s.io/utils/clock/testing"
)

func TestLeadership(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "leadership")
}

// lease is a stored record, whose writes take time and may fail.
type lease struct {
	resourcelock.Interface
	record resourcelock.LeaderElectionRecord
	onSend func() error
}

func (*lease) Identity() string { return "me@10.0.0.1:9443" }

func (l *lease) Get(context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	return &l.record, nil, nil
}

func (l *lease) Update(_ context.Context, record resourcelock.LeaderElectionRecord) error {
	err := l.onSend()
	if err == nil {
		l.record = record
	}
	return err
}

var _ = Describe("a term", func() {
	var (
		now    *clocktesting.FakeClock
		stored *lease
		term   *Term
	)
	BeforeEach(func() {
		now, stored = clocktesting.NewFakeClock(time.Now()), &lease{onSend: func() error { return nil }}
		term = over(stored, now, 10*time.Second)
	})
	write := func(holder string) error {
		return term.Update(context.Background(), resourcelock.LeaderElectionRecord{HolderIdentity: holder, LeaseDurationSeconds: 15})
	}
	renew := func() error { return write(stored.Identity()) }
	read := func(holder string) {
		stored.record.HolderIdentity = holder
		Expect(term.Get(context.Background())).Error().NotTo(HaveOccurred())
	}
	// verdict is context.Canceled where a write would have to wait.
	verdict := func() error {
		ctx, cancel := context.WithCancel(context.Background())
		cancel()
		return term.Await(ctx)
	}

	It("counts from when a renewal was sent, and goes on after a late one", func(ctx SpecContext) {
		stored.onSend = func() error { now.Step(4 * time.Second); return nil }
		Expect(renew()).To(Succeed())
		now.Step(5 * time.Second)
		Expect(verdict()).To(Succeed())
		now.Step(time.Second)
		Expect(verdict()).To(MatchError(context.Canceled))

		passed := make(chan error, 1)
		go func() { passed <- term.Await(ctx) }()
		Expect(renew()).To(Succeed())
		Expect(<-passed).To(Succeed())
	})

	It("is not prolonged by a renewal that failed", func() {
		Expect(renew()).To(Succeed())
		now.Step(11 * time.Second)
		stored.onSend = func() error { return errors.New("no answer") }
		Expect(renew()).NotTo(Succeed())
		read(stored.Identity())
		Expect(verdict()).To(MatchError(context.Canceled))
	})

	DescribeTable("ends for good", func(holder string) {
		Expect(renew()).To(Succeed())
		read(holder)
		Expect(term.Over()).To(BeClosed())
		Expect(verdict()).To(MatchError(ErrDeposed))
		Expect(renew()).To(MatchError(ErrDeposed))
		Expect(write("")).To(MatchError(ErrDeposed))
		Expect(stored.record.HolderIdentity).To(Equal(holder))
	}, Entry("when another leads", "other"), Entry("when another has led and left", ""))

	It("ends before the Lease is released", func() {
		Expect(renew()).To(Succeed())
		stored.onSend = func() error { Expect(verdict()).To(MatchError(ErrDeposed)); return nil }
		Expect(write("")).To(Succeed())
		Expect(stored.record.HolderIdentity).To(BeEmpty())
	})

	It("tells a follower where the leader is, until that changes", func() {
		read("other_1@[fd00::2]:9443")
		address, outdated := term.Leader()
		Expect(address).To(Equal("[fd00::2]:9443"))
		Expect(verdict()).To(Succeed())
		read("other_1@[fd00::2]:9443")
		Expect(outdated).NotTo(BeClosed())

		Expect(renew()).To(Succeed())
		Expect(outdated).To(BeClosed())
		address, _ = term.Leader()
		Expect(address).To(BeEmpty())
	})
})
