package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/troth-platform/troth/internal/catalog"
	"github.com/troth-platform/troth/internal/draw"
	"github.com/troth-platform/troth/internal/request"
	"github.com/troth-platform/troth/internal/terminal"
)

func newGetCommand() *cobra.Command {
	var selector string
	var notReady bool
	command := &cobra.Command{
		Use:   "get [PROMISE | KIND/NAME]",
		Short: "List the requests of all Promises, or of one",
		Example: `  troth get
  troth get postgresql -l team=shop
  troth get -A --not-ready`,
		Args: func(command *cobra.Command, args []string) error {
			if !namesOne(args) {
				return nil
			}
			if selector != "" {
				return misuse(command, "give a name or --selector, not both")
			}
			return oneSubject(command, args)
		},
	}
	cluster, output := addClusterFlags(command, anyNamespace), addOutputFlag(command, "the list")
	command.Flags().StringVarP(&selector, "selector", "l", "", "list only those with these `labels`, as in team=shop,tier!=dev")
	command.Flags().BoolVar(&notReady, "not-ready", false, "list only those that are not ready")
	command.ValidArgsFunction = cluster.completionWith(completeKindThenName)
	command.RunE = func(command *cobra.Command, args []string) error {
		parsed, err := labels.Parse(selector)
		if err != nil {
			return misuse(command, "--selector: %w", err)
		}
		session, list, err := listRequests(command.Context(), cluster, args, parsed)
		if err != nil {
			return err
		}
		found := len(list.Items)
		list.Items = slices.DeleteFunc(list.Items, func(one request.Summary) bool { return notReady && one.Ready })
		return printList(command, output, list, list.LeftOut, func(screen, notes terminal.Screen) {
			var where string
			if session.namespace != "" {
				where = " in namespace " + session.namespace
			}
			switch {
			case len(list.Items) > 0:
				draw.Requests(screen, list.Items, session.namespace == "", time.Now())
			case found > 0:
				fmt.Fprintf(notes, "Every request found%s is ready (%d).\n", where, found)
			case list.LeftOut.Failure() != nil:
			case len(list.LeftOut) > 0 && where != "" && len(args) == 0 && len(session.offers(command.Context())) == 0:
				fmt.Fprintf(notes, noRights, session.namespace)
			default:
				fmt.Fprintf(notes, "No requests found%s.\n", where)
			}
		})
	}
	return command
}

func namesOne(args []string) bool {
	return len(args) > 1 || len(args) == 1 && strings.Contains(args[0], "/")
}

func listRequests(ctx context.Context, cluster *clusterFlags, args []string, selector labels.Selector) (*platformSession, request.List, error) {
	if namesOne(args) {
		session, subject, err := cluster.subject(ctx, args)
		if err != nil {
			return nil, request.List{}, err
		}
		return session, request.List{Items: []request.Summary{subject.Summary()}}, nil
	}
	if len(args) == 1 && request.IsPromiseWord(args[0]) {
		return nil, request.List{}, errors.New("this lists requests; troth catalog lists the Promises")
	}
	session, err := cluster.open()
	if err != nil {
		return nil, request.List{}, err
	}
	if len(args) == 1 {
		offer, err := session.catalog.FindKind(ctx, args[0])
		if err != nil {
			return nil, request.List{}, err
		}
		list, err := request.ListOf(ctx, session.Client, []catalog.Offer{*offer}, session.namespace, selector)
		return session, list, err
	}
	offered, err := session.catalog.All(ctx)
	if err != nil {
		return nil, request.List{}, err
	}
	list, err := request.ListOf(ctx, session.Client, offered.Items, session.namespace, selector)
	list.LeftOut = append(list.LeftOut, offered.Gaps()...)
	return session, list, err
}
