// Package settings reads the platform's settings from the optional ConfigMap
// kratix in the system namespace. The manager reads it once, as it starts.
package settings

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/manifest"
)

// Where the settings are.
const (
	ConfigMapName = "kratix"
	ConfigMapKey  = "config"
)

// Pinned is the BindingStrategy that ties a new request to the current version.
const Pinned = "pinned"

// Settings are the platform's. Defaults, Parse and Load fill in every default.
type Settings struct {
	// JobsKept is how many runs of each pipeline and object stay for their logs.
	JobsKept int `json:"numberOfJobsToKeep"`
	// Interval is the time between periodic runs, for Promises that set none.
	Interval Duration `json:"reconciliationInterval"`
	// StoreInterval is the longest time between repairs of the stores' files. 0 turns them off.
	StoreInterval Duration `json:"stateStoreReconciliationInterval"`
	// BindingStrategy is Pinned. Anything else makes new requests follow the latest version.
	BindingStrategy string         `json:"resourceBindingVersionStrategy"`
	Features        Features       `json:"featureFlags"`
	Workflows       Workflows      `json:"workflows"`
	LeaderElection  LeaderElection `json:"controllerLeaderElection"`
	Logging         Logging        `json:"logging"`
	// SelectiveCache hides the Secrets that lack the label app.kubernetes.io/part-of=kratix.
	SelectiveCache bool `json:"selectiveCache"`
	// Telemetry is nil when it is off.
	Telemetry *Telemetry `json:"telemetry"`
}

// Features are off unless they are asked for.
type Features struct {
	DryRun bool `json:"dryRun"`
}

// Workflows apply to every pipeline. The zero value leaves the defaults of a pod as they are.
type Workflows struct {
	ReconcileAfterFailure bool                         `json:"reconcileAfterFailure"`
	SecurityContext       *corev1.SecurityContext      `json:"defaultContainerSecurityContext"`
	ImagePullPolicy       corev1.PullPolicy            `json:"defaultImagePullPolicy"`
	Resources             *corev1.ResourceRequirements `json:"defaultContainerResources"`
	ExecutionMode         api.ExecutionMode            `json:"defaultExecutionMode"`
	Jobs                  Jobs                         `json:"jobOptions"`
}

// Jobs apply to every pipeline's Job.
type Jobs struct {
	BackoffLimit *int32 `json:"defaultBackoffLimit"`
	// PodTTLSeconds, above 0, is how long a finished Job keeps its pods.
	PodTTLSeconds int32 `json:"podTTLSecondsAfterFinished"`
	// MaxStarting is how many Jobs of one pipeline, for one namespace's requests, may wait for their pods at once.
	MaxStarting int `json:"maxStarting"`
}

// LeaderElection times the managers' Lease.
type LeaderElection struct {
	LeaseDuration Duration `json:"leaseDuration"`
	RenewDeadline Duration `json:"renewDeadline"`
	RetryPeriod   Duration `json:"retryPeriod"`
}

// Logging shapes the manager's log.
type Logging struct {
	// Level is trace, debug, info, warn, warning or error.
	Level string `json:"level"`
	// Structured logs JSON, and otherwise text.
	Structured bool `json:"structured"`
}

// Telemetry says where OTLP traces and metrics go.
type Telemetry struct {
	Endpoint string `json:"endpoint"`
	// Protocol is grpc (the default) or http.
	Protocol string            `json:"protocol"`
	Insecure bool              `json:"insecure"`
	Headers  map[string]string `json:"headers"`
	Traces   Signal            `json:"traces"`
	Metrics  Signal            `json:"metrics"`
}

// Signal is on unless Enabled says otherwise.
type Signal struct {
	Enabled *bool `json:"enabled"`
}

// Defaults are the settings of a platform that has no ConfigMap.
func Defaults() Settings {
	of := func(d time.Duration) Duration { return Duration{Duration: d} }
	return Settings{
		JobsKept: 5, Interval: of(10 * time.Hour), StoreInterval: of(10 * time.Hour),
		Workflows:      Workflows{ReconcileAfterFailure: true, Jobs: Jobs{MaxStarting: 20}},
		LeaderElection: LeaderElection{LeaseDuration: of(15 * time.Second), RenewDeadline: of(10 * time.Second), RetryPeriod: of(2 * time.Second)},
		Logging:        Logging{Level: "info", Structured: true},
	}
}

// Load reads the ConfigMap, if there is one.
func Load(ctx context.Context, cluster client.Reader) (Settings, error) {
	key, stored := client.ObjectKey{Namespace: api.SystemNamespace, Name: ConfigMapName}, &corev1.ConfigMap{}
	if err := cluster.Get(ctx, key, stored); apierrors.IsNotFound(err) {
		return Defaults(), nil
	} else if err != nil {
		return Settings{}, fmt.Errorf("reading ConfigMap %s: %w", key, err)
	}
	text, found := stored.Data[ConfigMapKey]
	if !found {
		return Settings{}, fmt.Errorf("the ConfigMap %s has no key %q; put the settings there, or delete it", key, ConfigMapKey)
	}
	parsed, err := Parse([]byte(text))
	if err != nil {
		return Settings{}, fmt.Errorf("the key %q of ConfigMap %s: %w", ConfigMapKey, key, err)
	}
	return parsed, nil
}

// Parse reads settings from YAML or JSON. Unknown ones are ignored.
func Parse(text []byte) (Settings, error) {
	s, defaults := Defaults(), Defaults()
	if err := manifest.DecodeSole(text, &s); err != nil {
		return Settings{}, err
	}
	if s.JobsKept < 1 {
		s.JobsKept = defaults.JobsKept
	}
	if s.Interval.Duration <= 0 {
		s.Interval = defaults.Interval
	}
	if err := s.check(); err != nil {
		return Settings{}, err
	}
	return s, nil
}

// check refuses what would otherwise fail every pipeline, far from its cause.
func (s *Settings) check() error {
	switch s.Workflows.ImagePullPolicy {
	case "", corev1.PullAlways, corev1.PullIfNotPresent, corev1.PullNever:
	default:
		return fmt.Errorf("workflows.defaultImagePullPolicy must be Always, IfNotPresent or Never, not %q", s.Workflows.ImagePullPolicy)
	}
	if mode := s.Workflows.ExecutionMode; mode != "" && mode != api.ExecutionJob && mode != api.ExecutionWarm {
		return fmt.Errorf("workflows.defaultExecutionMode must be Job or Warm, not %q", mode)
	}
	if limit := s.Workflows.Jobs.BackoffLimit; limit != nil && *limit < 0 {
		return errors.New("workflows.jobOptions.defaultBackoffLimit must not be negative")
	}
	if s.Workflows.Jobs.MaxStarting < 1 {
		return errors.New("workflows.jobOptions.maxStarting must be at least 1")
	}
	// A leader must be able to try, with a fifth of jitter, and give up before its Lease runs out.
	if l := s.LeaderElection; l.RetryPeriod.Duration <= 0 || l.RenewDeadline.Seconds() <= l.RetryPeriod.Seconds()*1.2 || l.LeaseDuration.Duration <= l.RenewDeadline.Duration {
		return fmt.Errorf("controllerLeaderElection needs leaseDuration (%s) > renewDeadline (%s) > 1.2 times retryPeriod (%s) > 0", l.LeaseDuration, l.RenewDeadline, l.RetryPeriod)
	}
	return nil
}
