package pipelines

import (
	"cmp"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
)

const (
	defaultMaxPods     = 10
	mostPods           = 100
	defaultTimeout     = 10 * time.Minute
	longestTimeout     = 24 * time.Hour
	defaultIdleTimeout = 5 * time.Minute
	longestIdleTimeout = time.Hour
)

// Bounds are those of a warm pipeline, with the defaults filled in.
type Bounds struct {
	MaxPods              int
	Timeout, IdleTimeout time.Duration
}

// IsWarm reports whether the run is meant for a pod that stays up.
func (r *Run) IsWarm() bool {
	return !r.Pipeline.Spec.IsEvaluated() && cmp.Or(r.Pipeline.Spec.Execution.Mode, r.Defaults.ExecutionMode) == api.ExecutionWarm
}

// ReadExecution checks a pipeline's execution, which is at at.
func ReadExecution(written api.Execution, at *field.Path) (_ Bounds, problems field.ErrorList) {
	switch written.Mode {
	case "", api.ExecutionWarm:
	case api.ExecutionJob:
		if written != (api.Execution{Mode: api.ExecutionJob}) {
			problems = append(problems, field.Forbidden(at, "maxPods, timeout and idleTimeout apply only to the mode Warm; leave them out"))
		}
	default:
		problems = append(problems, field.NotSupported(at.Child("mode"), written.Mode, []api.ExecutionMode{api.ExecutionJob, api.ExecutionWarm}))
	}
	pods := int(ptr.Deref(written.MaxPods, defaultMaxPods))
	if pods < 1 || pods > mostPods {
		problems = append(problems, field.Invalid(at.Child("maxPods"), pods, fmt.Sprintf("must be from 1 to %d", mostPods)))
	}
	duration := func(name, text string, usual, longest time.Duration) time.Duration {
		if text == "" {
			return usual
		}
		parsed, err := time.ParseDuration(text)
		if err != nil || parsed < time.Second || parsed > longest {
			problems = append(problems, field.Invalid(at.Child(name), text, fmt.Sprintf("must be a duration such as 90s or 5m, from 1s to %.0fh", longest.Hours())))
		}
		return parsed
	}
	bounds := Bounds{
		MaxPods:     pods,
		Timeout:     duration("timeout", written.Timeout, defaultTimeout, longestTimeout),
		IdleTimeout: duration("idleTimeout", written.IdleTimeout, defaultIdleTimeout, longestIdleTimeout),
	}
	return bounds, problems
}
