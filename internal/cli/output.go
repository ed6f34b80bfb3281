package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/troth-platform/troth/internal/terminal"
)

// outputFlag is -o. It is empty for the text that people read.
type outputFlag string

// addOutputFlag gives a command -o json|yaml. what says what they print.
func addOutputFlag(command *cobra.Command, what string) *outputFlag {
	output := new(outputFlag)
	command.Flags().VarP(output, "output", "o", "print "+what+" as json or yaml")
	complete(command, "output", cobra.FixedCompletions([]string{"json", "yaml"}, cobra.ShellCompDirectiveNoFileComp))
	return output
}

func (o *outputFlag) String() string { return string(*o) }

func (o *outputFlag) Type() string { return "format" }

func (o *outputFlag) Set(format string) error {
	if format != "" && format != "json" && format != "yaml" {
		return errors.New("use json or yaml")
	}
	*o = outputFlag(format)
	return nil
}

// print writes value in the format that was asked for, or else has draw show it.
func (o *outputFlag) print(command *cobra.Command, value any, draw func(terminal.Screen)) error {
	switch out := command.OutOrStdout(); *o {
	case "json":
		return terminal.JSON(out, value)
	case "yaml":
		return terminal.YAML(out, value)
	default:
		draw(terminal.Open(out))
		return nil
	}
}

// complete gives a flag its shell completion.
func complete(command *cobra.Command, flag string, suggest cobra.CompletionFunc) {
	if err := command.RegisterFlagCompletionFunc(flag, suggest); err != nil {
		panic(err) // The flag's name is misspelt here.
	}
}
