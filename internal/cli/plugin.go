package cli

import (
	"path/filepath"
	"regexp"

	"github.com/spf13/cobra"
)

// kubectl runs the program of the first name for kubectl troth, and that of the second to complete its arguments.
const (
	pluginName    = "kubectl-troth"
	completerName = "kubectl_complete-troth"
)

// invocation finds the program's name where an example runs it: first on a line, or after a pipe.
var invocation = regexp.MustCompile(`(?m)(^\s*|[|(] ?|&& )troth `)

// asPlugin fits the commands to the name that the program was called by, and returns their arguments.
func asPlugin(root *cobra.Command, args []string) []string {
	switch filepath.Base(args[0]) {
	case completerName:
		return append([]string{cobra.ShellCompRequestCmd}, args[1:]...)
	case pluginName:
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl troth"}
		// kubectl's own completion covers its plugins.
		root.CompletionOptions.DisableDefaultCmd = true
		prefixExamples(root)
	}
	return args[1:]
}

func prefixExamples(command *cobra.Command) {
	command.Example = invocation.ReplaceAllString(command.Example, "${1}kubectl troth ")
	for _, child := range command.Commands() {
		prefixExamples(child)
	}
}
