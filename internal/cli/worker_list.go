package cli

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/troth-platform/troth/internal/terminal"
	"github.com/troth-platform/troth/lib/phrase"
	"github.com/troth-platform/troth/workers/join"
)

func newWorkerListCommand(shared *workerFlags) *cobra.Command {
	var output *outputFlag
	command := &cobra.Command{
		Use:     "list",
		Short:   "Show each worker's mode, labels, load, last contact, revision and version",
		Example: "  troth worker list --output json",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			return shared.run(command, func(ctx context.Context, clusters join.Clusters) (string, error) {
				workers, err := join.List(ctx, clusters)
				if err != nil {
					return "", err
				}
				return "", output.print(command, workers, func(screen terminal.Screen) { fmt.Fprintln(screen, workerTable(workers, time.Now())) })
			})
		},
	}
	output = addOutputFlag(command, "a list of objects")
	return command
}

func workerTable(workers []join.Worker, now time.Time) string {
	if len(workers) == 0 {
		return "There are no workers. Add one with troth worker join."
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "NAME\tMODE\tSTATUS\tLOAD\tLAST CONTACT\tREVISION\tVERSION\tLABELS")
	for _, worker := range workers {
		mode, contact := worker.Mode, ""
		if worker.GitOps != "" {
			mode += " (" + worker.GitOps + ")"
		}
		if !worker.LastContact.IsZero() {
			contact = duration.HumanDuration(max(now.Sub(worker.LastContact), 0)) + " ago"
		}
		if worker.Draining {
			worker.Status += ",Draining"
		} else if worker.Cordoned {
			worker.Status += ",Cordoned"
		}
		load := fmt.Sprintf("%d/%d ready", worker.Load.ReadyRequests, worker.Load.Requests)
		if worker.Capacity != nil {
			load += fmt.Sprintf(" (at most %d)", *worker.Capacity)
		}
		cells := []string{
			worker.Name, mode, worker.Status, load,
			contact, phrase.Revision(worker.Revision), worker.Version, labels.Set(worker.Labels).String(),
		}
		for i, cell := range cells {
			// An agent's words must not steer the terminal.
			quoted := strconv.Quote(cmp.Or(cell, "-"))
			cells[i] = quoted[1 : len(quoted)-1]
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	_ = table.Flush() // A Builder does not fail.
	return strings.TrimSuffix(text.String(), "\n")
}
