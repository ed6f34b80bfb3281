package report

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
)

// Table shows the figures, and why the scenario did not finish if it did not.
func (r *Result) Table() string {
	rows := [][]string{{fmt.Sprintf("%s=%d", r.Scenario, r.Size), "VALUE", "RANGE", "FLOOR", "RATIO", "TARGET"}}
	for _, figure := range r.Figures {
		rows = append(rows, figure.row())
	}
	if r.Error != "" {
		return align(rows) + "  FAILED: " + r.Error + "\n"
	}
	return align(rows)
}

func (f *Figure) row() []string {
	var spread, floor, ratio, target string
	if len(f.Samples) > 0 {
		spread = number(slices.Min(f.Samples)) + "-" + number(slices.Max(f.Samples))
	}
	if f.Floor != nil {
		floor = f.Floor.Name + " = " + f.Unit.format(f.Floor.Value)
	}
	if f.Ratio != nil {
		ratio = number(*f.Ratio)
	}
	if f.Target != nil {
		target = number(f.Target.AtMost) + " MISSED"
		if f.Target.Met {
			target = number(f.Target.AtMost) + " met"
		}
	}
	return []string{"  " + f.Name, f.Unit.format(f.Value), spread, floor, ratio, target}
}

// CallsTable shows the calls to the API server, in all and for each item.
func (r *Result) CallsTable() string {
	if len(r.Calls) == 0 {
		return ""
	}
	rows := [][]string{{"  RESOURCE", "VERB", "CODE", "CALLS", "EACH"}}
	for _, call := range r.Calls {
		if call.DryRun {
			call.Verb += " (dry run)"
		}
		rows = append(rows, []string{"  " + call.Resource, call.Verb, call.Code, number(call.Count), number(call.Count / float64(r.Items))})
	}
	return align(rows)
}

func align(rows [][]string) string {
	var padded, text strings.Builder
	table := tabwriter.NewWriter(&padded, 0, 0, 3, ' ', 0)
	for _, row := range rows {
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	_ = table.Flush()
	for line := range strings.Lines(padded.String()) {
		text.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
	return text.String()
}

func (u Unit) format(value float64) string { return strings.TrimSpace(number(value) + " " + string(u)) }

// number keeps three digits, or all before the point, and no trailing zeros.
func number(value float64) string {
	if value == 0 {
		return "0"
	}
	decimals := max(0, 2-int(math.Floor(math.Log10(math.Abs(value)))))
	text := strconv.FormatFloat(value, 'f', decimals, 64)
	if decimals > 0 {
		text = strings.TrimSuffix(strings.TrimRight(text, "0"), ".")
	}
	return text
}
