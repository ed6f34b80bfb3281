// Package commands_test runs troth's commands as a user would.
package commands_test

import (
	"context"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/troth-platform/troth/internal/cli"
)

func TestCommands(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "commands")
}

// outcome is what a command printed, and its exit code.
type outcome struct {
	Out, Err string
	Code     int
}

// run runs a program in this process. The first argument is its name.
func run(args ...string) outcome { return runReading("", args...) }

// runReading is run with a standard input.
func runReading(input string, args ...string) outcome {
	var out, errOut strings.Builder
	code := cli.Run(context.Background(), args, genericiooptions.IOStreams{In: strings.NewReader(input), Out: &out, ErrOut: &errOut})
	return outcome{out.String(), errOut.String(), code}
}
