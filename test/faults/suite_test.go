package faults

import (
	"fmt"
	"os"
	"strconv"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/troth-platform/troth/internal/cli"
	"github.com/troth-platform/troth/test/rig"
)

// defaultHistories is how many are played unless TROTH_FAULTS_HISTORIES says otherwise.
var defaultHistories int64 = 2

func TestMain(m *testing.M) {
	if os.Getenv(asTroth) != "" {
		os.Exit(cli.Main())
	}
	m.Run()
}

func TestFaults(t *testing.T) { rig.RunSuite(t, "faults") }

var _ = Describe("the campaign", func() {
	// With both fail-fast and ContinueOnFailure, Ginkgo never runs the clean-up of BeforeAll, and the servers outlive the suite.
	if suite, _ := GinkgoConfiguration(); suite.FailFast {
		Describe("until a history fails", Ordered, campaign)
	} else {
		Describe("to the last history", Ordered, ContinueOnFailure, campaign)
	}
})

func campaign() {
	var (
		shared         *platform
		played, failed int
		began          time.Time
	)
	first, count := setting("TROTH_FAULTS_SEED", 1), setting("TROTH_FAULTS_HISTORIES", defaultHistories)

	BeforeAll(func(ctx SpecContext) { shared, began = startPlatform(ctx), time.Now() })
	for seed := first; seed < first+count; seed++ {
		It(fmt.Sprint("keeps every invariant with seed ", seed), func(ctx SpecContext) {
			played, failed = played+1, failed+1
			shared.play(ctx, newHistory(seed))
			failed--
		})
	}
	AfterAll(func() {
		if shared == nil {
			return
		}
		shared.traps.mu.Lock()
		defer shared.traps.mu.Unlock()
		fmt.Printf("\n%d histories from seed %d in %s, of which %d failed. Faults that hit something:\n", played, first, time.Since(began).Round(time.Second), failed)
		for _, kind := range faultKinds {
			fmt.Printf("%6d  %s\n", shared.traps.hits[kind], kind.name)
		}
	})
}

func setting(variable string, otherwise int64) int64 {
	if os.Getenv(variable) == "" {
		return otherwise
	}
	value, err := strconv.ParseInt(os.Getenv(variable), 10, 64)
	if err != nil || value < 0 {
		panic(variable + " must be a whole number")
	}
	return value
}

func succeed(err error) {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
}

func must[T any](value T, err error) T {
	GinkgoHelper()
	succeed(err)
	return value
}
