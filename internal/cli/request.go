package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/internal/catalog"
	"github.com/troth-platform/troth/internal/request"
	"github.com/troth-platform/troth/internal/terminal"
)

func newRequestCommand() *cobra.Command {
	var set, unset []string
	var dryRun bool
	command := &cobra.Command{
		Use:   "request PROMISE NAME [--set PATH=VALUE]...",
		Short: "Create or change a request, and follow it until it is ready",
		Long: `Create a request, or change the one that has this name. What you do not set keeps its value, or gets its default.

The request is checked against the Promise's schema before it is sent. troth catalog PROMISE lists the paths.
The schema says what a value means, so text needs no quotes. Write a list as a,b or [a, b], and an object as {key: value}.`,
		Example: `  troth request postgresql orders --set size=medium --wait
  troth request postgresql orders --unset size --set metadata.labels.team=shop
  troth request postgresql orders --dry-run -o yaml > orders.yaml`,
		Args: cobra.MatchAll(takes(2, 2, "a Promise and a name for the request"), func(_ *cobra.Command, args []string) error { return request.CheckName(args[1]) }),
	}
	cluster, output, wait := addClusterFlags(command, oneNamespace), addOutputFlag(command, "the request"), addWaitFlags(command)
	flags := command.Flags()
	flags.StringArrayVar(&set, "set", nil, "set a field, as `PATH=VALUE`; repeatable")
	flags.StringArrayVar(&unset, "unset", nil, "remove the field at this `PATH`, before any --set; repeatable")
	flags.BoolVar(&dryRun, "dry-run", false, "have the API server check the request, and store nothing")
	command.MarkFlagsMutuallyExclusive("dry-run", "wait")
	command.ValidArgsFunction = cluster.completionWith(completeKindThenName)
	complete(command, "set", cluster.completionWith(completeAssignments))
	complete(command, "unset", cluster.completionWith(completePaths))
	command.RunE = func(command *cobra.Command, args []string) error {
		edits, err := request.Edits(unset, set)
		if err != nil {
			return err
		}
		session, err := cluster.open()
		if err != nil {
			return err
		}
		offer, err := session.catalog.FindKind(command.Context(), args[0])
		if err != nil {
			return err
		}
		subject, change, err := request.Submit(command.Context(), session.Client, offer, request.AddressOf(offer, session.namespace, args[1]), edits, dryRun)
		if err != nil {
			return err
		}
		if _, managed := subject.Object.GetLabels()[api.PlacementLabel]; managed && change == request.Configured {
			fmt.Fprintln(command.ErrOrStderr(), "Warning: it is part of another request's output, whose agent will undo a change to the fields that it sets.")
		}
		if dryRun {
			return output.print(command, request.Manifest(subject.Object), func(screen terminal.Screen) { fmt.Fprintln(screen, subject.Ref(), change, "(dry run)") })
		}
		if *output == "" {
			fmt.Fprintln(command.OutOrStdout(), subject.Ref(), change)
		}
		if wait.wanted {
			if subject, err = wait.untilReady(command, session, subject); err != nil {
				return err
			}
		}
		subject.Object.SetManagedFields(nil)
		return output.print(command, subject.Object, func(screen terminal.Screen) {
			if wait.wanted {
				announceReady(screen, subject)
			}
		})
	}
	return command
}

func leavesOf(ctx context.Context, session *platformSession, args []string) []*catalog.Field {
	if len(args) == 0 {
		return nil
	}
	offer, err := session.catalog.FindKind(ctx, args[0])
	if err != nil {
		return nil
	}
	return offer.Describe().Root().Leaves()
}

// pathAs spells a field's path with spec if that is how it is being typed.
func pathAs(field *catalog.Field, typed string) string {
	if strings.HasPrefix(typed, "spec.") {
		return field.Path
	}
	return field.Short()
}

func completePaths(ctx context.Context, session *platformSession, args []string, typed string) (words []string) {
	for _, field := range leavesOf(ctx, session, args) {
		words = append(words, pathAs(field, typed)+"\t"+field.Description)
	}
	return words
}

func completeAssignments(ctx context.Context, session *platformSession, args []string, typed string) (words []string) {
	for _, field := range leavesOf(ctx, session, args) {
		switch start := pathAs(field, typed) + "="; {
		case !strings.HasPrefix(typed, start):
			words = append(words, start+"\t"+field.Description)
		case field.Type == catalog.Boolean:
			words = append(words, start+"true", start+"false")
		default:
			for _, value := range field.Enum {
				words = append(words, start+catalog.Word(value))
			}
		}
	}
	return words
}
