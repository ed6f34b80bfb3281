// Command bench times Troth from outside, and prints each figure beside its floor from the same run.
// docs/performance.md has the method. Run it from the repository's root, as make bench does.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"text/tabwriter"
	"time"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

const defaultPushDelay = 300 * time.Millisecond

type options struct {
	json, profiles      string
	calls, keep, strict bool
	stores              int
	pushDelay, timeout  time.Duration
}

func main() {
	var o options
	// The default set has a --kubeconfig of controller-runtime's, which would be accepted and not obeyed.
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	flags.StringVar(&o.json, "json", "dist/bench.json", "the `file` for the results as JSON; with - they are printed in place of the tables")
	flags.StringVar(&o.profiles, "profiles", "", "a `folder` for the manager's CPU and heap profiles of each scenario")
	flags.BoolVar(&o.calls, "calls", false, "also print the calls to the API server, by resource, verb and code")
	flags.BoolVar(&o.keep, "keep", false, "leave the last scenario's objects, on a cluster that is about to be thrown away")
	flags.BoolVar(&o.strict, "strict", false, "exit with 1 if a target is missed")
	flags.IntVar(&o.stores, "stores", 1, "the number of Git repositories over which a scenario's Destinations are spread")
	flags.DurationVar(&o.pushDelay, "push-delay", defaultPushDelay, "what delivery/slow adds to each push")
	flags.DurationVar(&o.timeout, "timeout", 30*time.Minute, "the longest that one scenario, or one clean-up, may take")
	flags.Usage = func() { usage(flags) }
	_ = flags.Parse(os.Args[1:])
	log.SetLogger(logr.Discard())

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// The first signal starts the clean-up, and a second ends the program.
	context.AfterFunc(ctx, stop)
	if err := errors.Join(run(ctx, o, flags.Args()), ctx.Err()); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func usage(flags *flag.FlagSet) {
	fmt.Fprint(os.Stderr, `Usage: bench [FLAGS] [SCENARIO[=SIZE]]...

It installs Troth in the throw-away cluster that KUBECONFIG names, or uses the sandbox that it names.
With no KUBECONFIG it starts a sandbox. A name such as burst selects burst/..., and none selects all.

`)
	table := tabwriter.NewWriter(os.Stderr, 0, 0, 3, ' ', 0)
	for _, s := range catalogue() {
		fmt.Fprintf(table, "  %s=%d\t%s\n", s.name, s.size, s.about)
	}
	_ = table.Flush()
	fmt.Fprintln(os.Stderr)
	flags.PrintDefaults()
}

func say(format string, args ...any) {
	fmt.Fprintln(os.Stderr, time.Now().Format(time.TimeOnly), fmt.Sprintf(format, args...))
}

// pause is for leaving the platform alone. Nothing that is timed waits in this way.
func pause(ctx context.Context, length time.Duration) error {
	select {
	case <-time.After(length):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
