package cases

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/workflow"
	"github.com/troth-platform/troth/internal/offline"
	"github.com/troth-platform/troth/internal/render"
	defaults "github.com/troth-platform/troth/lib/settings"
)

// Runner runs cases.
type Runner struct {
	Machine *render.Machine
	// Update writes the snapshot of each case that meets its other expectations.
	Update bool
	// Only, if set, must match a case's name.
	Only *regexp.Regexp
	// Done, if set, hears of each case as it ends.
	Done func(Result)
}

// Result is how one case fared. Its JSON is that of troth test.
type Result struct {
	// Folder is the Promise's.
	Folder  string  `json:"folder"`
	Name    string  `json:"name"`
	Passed  bool    `json:"passed"`
	Updated bool    `json:"updated,omitempty"`
	Seconds float64 `json:"seconds"`
	// Problems are why it did not pass.
	Problems []Problem `json:"problems,omitempty"`
}

// Problem is one way in which a case failed.
type Problem struct {
	Message string `json:"message"`
	// Diff goes from what is expected to what was rendered.
	Diff string `json:"diff,omitempty"`
}

// Report is the outcome of a run. Its JSON is that of troth test.
type Report struct {
	Passed int      `json:"passed"`
	Failed int      `json:"failed"`
	Cases  []Result `json:"cases"`
}

// Run runs the cases in order. Its error is that of ctx.
func (r *Runner) Run(ctx context.Context, suites []Suite) (Report, error) {
	report := Report{Cases: []Result{}}
	for _, suite := range suites {
		promise, unfit := (&render.Reader{}).Promise(ctx, suite.Dir)
		var renderer *render.Renderer
		if unfit == nil {
			unfit = r.Machine.Build(ctx, suite.Dir, promise.Promise)
		}
		if unfit == nil {
			renderer, unfit = r.Machine.For(promise.Promise, defaults.Defaults().Workflows)
		}
		for _, name := range suite.Cases {
			if r.Only != nil && !r.Only.MatchString(name) {
				continue
			}
			result, began, err := Result{Folder: suite.Dir, Name: name}, time.Now(), unfit
			if err == nil {
				one := trial{dir: filepath.Join(suite.Dir, testsFolder, name), promise: promise, renderer: renderer}
				result.Problems, result.Updated, err = one.run(ctx, r.Update)
			}
			if ctx.Err() != nil {
				return report, ctx.Err()
			}
			if err != nil {
				result.Problems = append(result.Problems, Problem{Message: err.Error()})
			}
			result.Seconds = time.Since(began).Round(time.Millisecond).Seconds()
			if result.Passed = len(result.Problems) == 0; result.Passed {
				report.Passed++
			} else {
				report.Failed++
			}
			if report.Cases = append(report.Cases, result); r.Done != nil {
				r.Done(result)
			}
		}
	}
	return report, nil
}

// trial is one run of a case.
type trial struct {
	dir      string
	promise  *offline.Promise
	renderer *render.Renderer
	settings
}

func (t *trial) path(name string) string { return filepath.Join(t.dir, name) }

// run gives an error for a case that cannot be run, which no expectation makes good.
func (t *trial) run(ctx context.Context, update bool) (problems []Problem, updated bool, err error) {
	if t.settings, err = readSettings(t.dir); err != nil {
		return nil, false, err
	}
	result, err := t.render(ctx)
	if err != nil {
		return nil, false, err
	}
	if problems = t.Expect.check(result); !t.Expect.allows(result) || t.Expect.Failure != "" {
		return problems, false, nil
	}
	wanted := t.Snapshot == nil || *t.Snapshot
	recorded := exists(t.path(expectedFile)) || exists(t.path(expectedFolder))
	switch {
	case !wanted && t.Expect.isEmpty():
		return nil, false, fmt.Errorf("%s: with no snapshot and no expect, nothing is checked; add one of them", t.path(caseFile))
	case !wanted:
	case update && len(problems) == 0:
		// What is written by hand may have comments, so a snapshot that agrees is left alone.
		if differences, err := t.compare(result); err != nil || len(differences) > 0 || !exists(t.path(expectedFile)) {
			return nil, true, t.record(result)
		}
	case recorded:
		differences, err := t.compare(result)
		return append(problems, differences...), false, err
	case t.Expect.isEmpty():
		problems = append(problems, Problem{Message: "It expects nothing yet; record what it gives with --update, and read that"})
	}
	return problems, false, nil
}

// render gives the result Failed also for a request that the API refuses.
func (t *trial) render(ctx context.Context) (_ *workflow.Rehearsed, err error) {
	var reader render.Reader
	job := render.Job{Part: workflow.Part{Delete: t.Delete}}
	if exists(t.path(observedFile)) {
		job.Observed, err = reader.Objects(t.path(observedFile))
	}
	if err == nil && exists(t.path(platformFile)) {
		job.Platform, err = reader.Objects(t.path(platformFile))
	}
	if err != nil {
		return nil, err
	}
	if t.Workflow != api.WorkTypePromise {
		name := cmp.Or(filepath.FromSlash(t.Request), requestFile)
		if !filepath.IsAbs(name) {
			name = t.path(name)
		}
		requests, err := reader.Requests(t.promise, name)
		if err != nil {
			return nil, err
		}
		if len(requests) > 1 {
			return nil, fmt.Errorf("%s holds %d requests; give each a case of its own", name, len(requests))
		}
		if job.Request, err = reader.Admit(ctx, t.promise, requests[0]); err != nil {
			return &workflow.Rehearsed{Outcome: workflow.Failed, Message: "The request is refused: " + withoutPlaces(err, name)}, nil
		}
	}
	return t.renderer.Render(ctx, job)
}

// withoutPlaces shortens a file's path to its name, so that an expected failure cannot match the name of its own case.
func withoutPlaces(err error, name string) string {
	return strings.ReplaceAll(err.Error(), name, filepath.Base(name))
}
