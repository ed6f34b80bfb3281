package cli

import (
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/troth-platform/troth/controllers/workflow"
	"github.com/troth-platform/troth/internal/offline"
	"github.com/troth-platform/troth/internal/render"
	"github.com/troth-platform/troth/internal/terminal"
	"github.com/troth-platform/troth/lib/settings"
)

// machineFlags say how pipelines run on this machine.
type machineFlags struct {
	render.Machine
	logs bool
}

func addMachineFlags(command *cobra.Command) *machineFlags {
	flags := &machineFlags{}
	command.Flags().Var(&flags.Hooks, "hook", "call a pipeline's hooks on this server; may be repeated")
	command.Flags().DurationVar(&flags.Timeout, "timeout", render.DefaultTimeout, "how long the containers of one pipeline may take")
	command.Flags().BoolVar(&flags.logs, "logs", false, "print the containers' logs to standard error")
	return flags
}

func (f *machineFlags) machine(command *cobra.Command) (*render.Machine, error) {
	if f.Timeout <= 0 {
		return nil, misuse(command, "--timeout must be above 0")
	}
	if f.Progress = command.ErrOrStderr(); f.logs {
		f.Logs = terminal.NewFilter(command.ErrOrStderr())
	}
	return &f.Machine, nil
}

func newFileReader(command *cobra.Command) *render.Reader {
	return &render.Reader{Stdin: command.InOrStdin(), Warn: func(problem offline.Problem) {
		fmt.Fprintln(command.ErrOrStderr(), terminal.Text(problem.String()))
	}}
}

type renderFlags struct {
	*machineFlags
	output             *outputFlag
	dir, namespace     string
	observed, platform []string
	delete             bool
}

func newRenderCommand() *cobra.Command {
	var flags renderFlags
	command := &cobra.Command{
		Use:   "render PROMISE [REQUEST]",
		Short: "Run a Promise's workflow with no cluster, and show its output",
		Long: `Run a request's workflow on this machine, after the API server's defaulting and validation, and show
its files, selectors and status. With no request, run the Promise's own workflow.

PROMISE is a file, or a folder with a promise.yaml. Any file may be -, for standard input.
With --out, the files are written as a Destination's folder in a store would hold them. That replaces what an
earlier render of the same request left there, and nothing else. Without it they go to standard output.

It exits with 1 if the request is refused or a pipeline fails.`,
		Example: `  troth render promise.yaml request.yaml --out out
  troth render . request.yaml --observed worker.yaml -o json
  kubectl get postgresql orders -o yaml | troth render . - --delete`,
		Args: takes(1, 2, "a Promise and, unless it is the Promise's own workflow that should run, a request"),
		RunE: flags.run,
	}
	command.Flags().StringVar(&flags.dir, "out", "", "write the files below this `folder`")
	command.Flags().BoolVar(&flags.delete, "delete", false, "run the delete workflow")
	command.Flags().StringVarP(&flags.namespace, "namespace", "n", "", "the `namespace` of a request that names none (default: default)")
	command.Flags().StringArrayVar(&flags.observed, "observed", nil, "a `file` of objects on the worker, for compositions and hooks; may be repeated")
	command.Flags().StringArrayVar(&flags.platform, "platform", nil, "a `file` of objects on the platform, such as Secrets, for containers; may be repeated")
	complete(command, "out", cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs))
	flags.machineFlags, flags.output = addMachineFlags(command), addOutputFlag(command, "the result, with the files,")
	return command
}

func (f *renderFlags) run(command *cobra.Command, args []string) error {
	ctx, reader, job := command.Context(), newFileReader(command), render.Job{Part: workflow.Part{Delete: f.delete}}
	machine, err := f.machine(command)
	if err != nil {
		return err
	}
	promise, err := reader.Promise(ctx, args[0])
	if err != nil {
		return err
	}
	requests := []*unstructured.Unstructured{nil}
	if len(args) > 1 {
		if requests, err = reader.AdmitAll(ctx, promise, args[1], f.namespace); err != nil {
			return err
		}
	}
	if job.Observed, err = reader.Objects(f.observed...); err != nil {
		return err
	}
	if job.Platform, err = reader.Objects(f.platform...); err != nil {
		return err
	}
	if err := machine.Build(ctx, args[0], promise.Promise); err != nil {
		return err
	}
	renderer, err := machine.For(promise.Promise, settings.Defaults().Workflows)
	if err != nil {
		return err
	}
	var failed error
	namesakes := render.Namesakes{}
	for i, request := range requests {
		job.Request, job.Earlier = request, namesakes.Before(request)
		result, err := renderer.Render(ctx, job)
		if err == nil && f.dir != "" {
			err = render.Write(f.dir, result)
		}
		if err == nil {
			err = f.show(command, render.NewReport(result), i == 0)
		}
		if err != nil {
			return err
		}
		if result.Outcome == workflow.Failed {
			failed = exitCode(1)
		}
	}
	return failed
}

func (f *renderFlags) show(command *cobra.Command, report render.Report, first bool) error {
	out, remarks := command.OutOrStdout(), command.ErrOrStderr()
	if *f.output == "yaml" && !first {
		fmt.Fprintln(out, "---")
	}
	var err error
	switch {
	case *f.output != "":
		err = f.output.print(command, report, nil)
	case f.dir != "":
		report.Draw(terminal.Open(out), f.dir)
	default:
		if terminal.Open(out).Live {
			out = terminal.NewFilter(out)
		}
		err = report.Stream(out)
		report.Draw(terminal.Open(remarks), "")
	}
	if report.Message != "" {
		fmt.Fprintln(remarks, terminal.Text(report.Message))
	}
	if report.Outcome == workflow.Waiting {
		fmt.Fprintln(remarks, "The output is not whole. Give what it waits for with --observed, if that is on a worker, or with --platform.")
	}
	return err
}
