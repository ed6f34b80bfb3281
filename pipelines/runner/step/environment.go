package step

import (
	"maps"
	"slices"
	"strings"

	"github.com/troth-platform/troth/pipelines/runner"
	"github.com/troth-platform/troth/pipelines/runner/wire"
)

// environment is what the kubelet and the image gave the container.
type environment struct {
	// inherited goes to every run.
	inherited map[string]string
	// known is the part of it that $(NAME) can refer to.
	known map[string]string
	// values are those of the container's valueFrom.
	values map[string]string
}

func readEnvironment(entries []string) environment {
	e := environment{inherited: map[string]string{}, known: map[string]string{}, values: map[string]string{}}
	for _, entry := range entries {
		name, value, _ := strings.Cut(entry, "=")
		switch referred, isReference := strings.CutPrefix(name, wire.ReferencePrefix); {
		case !strings.HasPrefix(name, wire.VariablePrefix):
			e.inherited[name] = value
		case !isReference:
			e.values[name] = value
		case value != "$("+referred+")":
			e.known[referred] = value
		}
	}
	return e
}

// resolve gives the command line and the variables that the container would have in a pod of its own.
func (e environment) resolve(command *wire.Command) (argv []string, env map[string]string) {
	env, known := maps.Clone(e.inherited), maps.Clone(e.known)
	for _, variable := range command.Env {
		value, found := e.values[variable.From]
		if variable.From == "" {
			value, found = runner.Expand(variable.Value, known), true
		}
		if found {
			env[variable.Name], known[variable.Name] = value, value
		}
	}
	argv = slices.Clone(command.Image)
	for _, word := range command.Words {
		argv = append(argv, runner.Expand(word, known))
	}
	return argv, env
}
