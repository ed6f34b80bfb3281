package draw

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/internal/catalog"
	"github.com/troth-platform/troth/internal/terminal"
)

// Catalog draws a table of Promises.
func Catalog(screen terminal.Screen, offers []catalog.Offer) {
	rows := [][]terminal.Cell{cells("NAME", "KIND", "VERSION", "STATUS", "DESCRIPTION")}
	for _, offer := range offers {
		row := cells(offer.Name, cmp.Or(offer.Kind, "-"), cmp.Or(offer.Version, "-"), cmp.Or(offer.Status, "-"), terminal.Clip(offer.Description, messageShown))
		if offer.Status == api.PromiseUnavailable {
			row[3].Style = terminal.Red
		}
		rows = append(rows, row)
	}
	screen.Table(rows)
}

// Offer draws a Promise's fields by the paths that --set takes, and a command that requests it.
func Offer(screen terminal.Screen, offer catalog.Described, namespace string) {
	hang(screen, "", 0, offer.Name+" "+offer.Version, terminal.Bold)
	if offer.Description != "" {
		hang(screen, "", 0, offer.Description, terminal.Plain)
	}
	if offer.Status == api.PromiseUnavailable {
		hang(screen, "", 0, strings.TrimSuffix("It is unavailable: "+offer.Message, ": "), terminal.Red)
	}
	if offer.Kind == "" {
		fmt.Fprintln(screen, "It has no API, and takes no requests.")
		return
	}
	hang(screen, "", 0, "Kind "+offer.Kind+", in "+offer.APIVersion, terminal.Faint)
	fmt.Fprintln(screen, "\n"+screen.Paint(terminal.Bold, "Fields"))
	root := offer.Root()
	for i := range root.Fields {
		if top := &root.Fields[i]; top.Name == "spec" && len(top.Fields) > 0 {
			fields(screen, top, 2)
			for _, rule := range top.Rules {
				hang(screen, "  ", 2, "Rule: "+rule, terminal.Faint)
			}
		} else {
			field(screen, top, 2)
		}
	}
	if len(root.Fields) == 0 {
		fmt.Fprintln(screen, "  None is declared.")
	}
	example := []string{"troth request", offer.Name, "NAME"}
	for _, needed := range root.Needed() {
		example = append(example, "--set", needed.Short()+"="+strings.ToUpper(string(needed.Type)))
	}
	fmt.Fprintf(screen, "\n%s\n  %s\n", screen.Paint(terminal.Bold, "Request one"), screen.Paint(terminal.Cyan, terminal.Line(strings.Join(example, " ")+" --wait -n "+namespace)))
}

func fields(screen terminal.Screen, of *catalog.Field, indent int) {
	for i := range of.Fields {
		field(screen, &of.Fields[i], indent)
	}
	if of.Element != nil {
		fields(screen, of.Element, indent)
	}
}

func field(screen terminal.Screen, one *catalog.Field, indent int) {
	margin, path := strings.Repeat(" ", indent), terminal.Line(one.Short())
	hang(screen, margin+screen.Paint(terminal.Cyan, path)+"  ", indent+terminal.Columns(path)+2, strings.Join(traits(one), "; "), terminal.Plain)
	if one.Description != "" {
		hang(screen, margin+"    ", indent+4, one.Description, terminal.Faint)
	}
	for _, rule := range one.Rules {
		hang(screen, margin+"    ", indent+4, "Rule: "+rule, terminal.Faint)
	}
	fields(screen, one, indent+2)
}

func traits(of *catalog.Field) []string {
	all := []string{typeName(of)}
	note := func(holds bool, trait string) {
		if holds {
			all = append(all, trait)
		}
	}
	note(of.Required, "required")
	// A list of plain values has its items' bounds too.
	for one := of; one != nil; one = one.Element {
		var words []string
		for _, value := range one.Enum {
			words = append(words, spelt(value))
		}
		note(len(words) > 0, "one of "+strings.Join(words, ", "))
		all = append(all, one.Words()...)
	}
	note(of.Default != nil && string(of.Default) != "{}", "default "+spelt(of.Default))
	note(of.Immutable, "cannot be changed")
	note(of.Open && of.Type != catalog.Any, "takes any field")
	return all
}

// spelt quotes only text that could not be seen otherwise.
func spelt(value json.RawMessage) string {
	if word := catalog.Word(value); word != "" && word == terminal.Line(word) {
		return word
	}
	return string(value)
}

func typeName(of *catalog.Field) string {
	switch {
	case of.Element != nil && of.Type == catalog.Array:
		return "list of " + typeName(of.Element)
	case of.Element != nil:
		return "map of " + typeName(of.Element)
	case of.Format != "":
		return string(of.Type) + " (" + of.Format + ")"
	}
	return string(of.Type)
}
