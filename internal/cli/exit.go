package cli

import (
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/troth-platform/troth/internal/terminal"
)

// exitCode is the error of a command that has said all there is to say.
type exitCode int

func (e exitCode) Error() string { return "exit code " + strconv.Itoa(int(e)) }

// failureCodeAnnotation on a command gives the exit code of its errors, if 1 means something else there.
const failureCodeAnnotation = "troth.dev/failure-code"

// conclude reports a command's error, and returns the exit code.
func conclude(command *cobra.Command, err error, out io.Writer) int {
	if err == nil {
		return 0
	}
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	}
	fmt.Fprintln(out, "troth:", terminal.Text(err.Error()))
	if code, err := strconv.Atoi(command.Annotations[failureCodeAnnotation]); err == nil {
		return code
	}
	return 1
}

// misuse is an error in the arguments or flags.
func misuse(command *cobra.Command, format string, args ...any) error {
	return fmt.Errorf("%w; see %s --help", fmt.Errorf(format, args...), command.CommandPath())
}

// takes accepts from least to most arguments, and otherwise says what to give.
func takes(least, most int, what string) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return misuse(command, "give %s", what)
		}
		return nil
	}
}
