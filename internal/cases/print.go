package cases

import (
	"encoding/xml"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/troth-platform/troth/internal/render"
	"github.com/troth-platform/troth/internal/terminal"
)

// Path is the case's folder.
func (r Result) Path() string { return filepath.Join(r.Folder, testsFolder, r.Name) }

// Draw shows a line for the case, and below it each problem.
func (r Result) Draw(screen terminal.Screen) {
	verdict := screen.Paint(terminal.Red, "FAIL   ")
	if r.Passed && r.Updated {
		verdict = screen.Paint(terminal.Yellow, "updated")
	} else if r.Passed {
		verdict = screen.Paint(terminal.Green, "ok     ")
	}
	_, _ = fmt.Fprintf(screen, "%s %s (%.2fs)\n", verdict, terminal.Line(r.Path()), r.Seconds)
	for _, problem := range r.Problems {
		for line := range strings.Lines(terminal.Text(problem.Message)) {
			_, _ = fmt.Fprintln(screen, "    "+strings.TrimSuffix(line, "\n"))
		}
		render.DrawDiff(screen, "      ", problem.Diff)
	}
}

// Draw shows the sums.
func (r Report) Draw(screen terminal.Screen) {
	_, _ = fmt.Fprintf(screen, "%d passed, %d failed\n", r.Passed, r.Failed)
	for _, result := range r.Cases {
		for _, problem := range result.Problems {
			if problem.Diff != "" {
				_, _ = fmt.Fprintln(screen, "If the differences are meant, record them with --update.")
				return
			}
		}
	}
}

type junitCounts struct {
	Tests    int     `xml:"tests,attr"`
	Failures int     `xml:"failures,attr"`
	Seconds  seconds `xml:"time,attr"`
}

type junitSuites struct {
	XMLName xml.Name `xml:"testsuites"`
	junitCounts
	Suites []junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	Name string `xml:"name,attr"`
	junitCounts
	Cases []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	Seconds seconds       `xml:"time,attr"`
	Failure *junitFailure `xml:"failure"`
}

type junitFailure struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// seconds is written with no exponent, which readers of JUnit refuse.
type seconds float64

func (s seconds) MarshalText() ([]byte, error) { return fmt.Appendf(nil, "%.3f", float64(s)), nil }

func (c *junitCounts) add(result Result) {
	if c.Tests, c.Seconds = c.Tests+1, c.Seconds+seconds(result.Seconds); !result.Passed {
		c.Failures++
	}
}

// JUnit writes the report as JUnit XML, with a suite for each Promise.
func (r Report) JUnit(out io.Writer) error {
	var all junitSuites
	for i, result := range r.Cases {
		if i == 0 || r.Cases[i-1].Folder != result.Folder {
			all.Suites = append(all.Suites, junitSuite{Name: suiteName(result.Folder)})
		}
		suite := &all.Suites[len(all.Suites)-1]
		one := junitCase{Name: result.Name, Class: suite.Name, Seconds: seconds(result.Seconds)}
		for _, problem := range result.Problems {
			if one.Failure == nil {
				first, _, _ := strings.Cut(problem.Message, "\n")
				one.Failure = &junitFailure{Message: terminal.Text(first)}
			}
			one.Failure.Text += terminal.Text(problem.Message + "\n" + problem.Diff)
		}
		all.add(result)
		suite.add(result)
		suite.Cases = append(suite.Cases, one)
	}
	text, err := xml.MarshalIndent(all, "", "  ")
	if err == nil {
		_, err = fmt.Fprintf(out, "%s%s\n", xml.Header, text)
	}
	return err
}

func suiteName(folder string) string {
	if absolute, err := filepath.Abs(folder); err == nil && strings.Trim(folder, "./") == "" {
		return filepath.Base(absolute)
	}
	return filepath.ToSlash(folder)
}
