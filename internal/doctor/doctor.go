// Package doctor checks an installation, and says how to fix what is wrong.
//
// It changes nothing: beside reading, it makes only dry runs and access reviews. It needs no connection but the one to the API server.
package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/troth-platform/troth/internal/install"
	"github.com/troth-platform/troth/lib/kube"
	"github.com/troth-platform/troth/lib/version"
)

// DefaultPatience is how long a deletion, or a wait for Ready, may take before it is reported.
const DefaultPatience = 10 * time.Minute

const maxMessageRunes = 600

// Status is the outcome of a check, or the weight of a finding.
type Status string

// The statuses.
const (
	OK Status = "ok"
	// Skipped is that of a check which does not apply, or which an earlier problem rules out.
	Skipped Status = "skipped"
	Warning Status = "warning"
	Problem Status = "problem"
)

var worstLast = []Status{OK, Skipped, Warning, Problem}

// Diagnosis is the outcome of all checks.
type Diagnosis struct {
	// Healthy is false if any check has found a problem.
	Healthy bool `json:"healthy"`
	// Version is the installation's, if it records one.
	Version string  `json:"version,omitempty"`
	Checks  []Check `json:"checks"`
}

// Check is the outcome of one.
type Check struct {
	Name     string    `json:"name"`
	Status   Status    `json:"status"`
	Summary  string    `json:"summary,omitempty"`
	Findings []Finding `json:"findings"`
}

// Finding is one thing that is wrong.
type Finding struct {
	Severity Status `json:"severity"`
	// Object is a kind and a name.
	Object  string `json:"object,omitempty"`
	Message string `json:"message"`
	Fix     string `json:"fix"`
}

// exam is one look at a cluster.
type exam struct {
	kube.Clients
	patience  time.Duration
	installed *install.Installation
	manager   manager
	objects   objects
}

// Examine runs every check. It fails only if the cluster cannot be read at all.
func Examine(ctx context.Context, config *rest.Config, patience time.Duration) (Diagnosis, error) {
	config = rest.CopyConfig(config)
	config.WarningHandler = rest.NoWarnings{}
	cluster, err := client.New(config, client.Options{Scheme: kube.NewScheme()})
	if err != nil {
		return Diagnosis{}, err
	}
	e := &exam{Clients: kube.Clients{Client: cluster, Live: cluster}, patience: patience}
	if e.installed, err = install.Inspect(ctx, cluster); err != nil {
		return Diagnosis{}, fmt.Errorf("cannot read the cluster at %s, for which this takes an administrator's kubeconfig: %w", config.Host, err)
	}
	diagnosis := Diagnosis{Healthy: true, Version: e.installed.Version}
	// A check may use what an earlier one has read.
	for i, step := range []struct {
		name string
		run  func(context.Context, *Check) error
	}{
		{"installation", e.checkInstallation}, {"crds", e.checkCRDs}, {"manager", e.checkManager}, {"leader", e.checkLeader},
		{"admission", e.checkAdmission}, {"rights", e.checkRights}, {"settings", e.checkSettings}, {"keys", e.checkKeys},
		{"stores", e.checkStores}, {"destinations", e.checkDestinations}, {"agents", e.checkAgents}, {"promises", e.checkPromises},
		{"requests", e.checkRequests}, {"deletions", e.checkDeletions}, {"network", e.checkNetwork},
	} {
		check := Check{Name: step.name, Status: OK, Findings: []Finding{}}
		if i > 0 && len(e.installed.Current) == 0 {
			check.skip("Troth is not installed")
		} else if err := step.run(ctx, &check); err != nil {
			check.add(Problem, "", "The check could not finish: "+err.Error(), "see to the other findings first, and use an administrator's kubeconfig")
		}
		slices.SortStableFunc(check.Findings, func(a, b Finding) int { return cmp.Compare(a.Severity, b.Severity) })
		diagnosis.Checks, diagnosis.Healthy = append(diagnosis.Checks, check), diagnosis.Healthy && check.Status != Problem
	}
	return diagnosis, nil
}

func (c *Check) add(severity Status, object, message, fix string) {
	c.Findings = append(c.Findings, Finding{Severity: severity, Object: plain(object), Message: plain(message), Fix: plain(fix)})
	if slices.Index(worstLast, severity) > slices.Index(worstLast, c.Status) {
		c.Status = severity
	}
}

func (c *Check) skip(why string) { c.Status, c.Summary = Skipped, why }

func (c *Check) sum(format string, values ...any) { c.Summary = plain(fmt.Sprintf(format, values...)) }

// plain is one short line. Much of the text is a pipeline's or an agent's, which must not steer a terminal.
func plain(text string) string {
	runes := []rune(strings.Join(strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsPrint(r) }), " "))
	if len(runes) > maxMessageRunes {
		return string(runes[:maxMessageRunes]) + "..."
	}
	return string(runes)
}

// later is true of an installation whose manifests this program does not know.
func (e *exam) later() bool { return version.Later(e.installed.Version, version.Number) }

// unready gives the cause if Ready is not True.
func unready(conditions []metav1.Condition) string {
	switch ready := apimeta.FindStatusCondition(conditions, "Ready"); {
	case ready == nil:
		return "The manager has not given it a status"
	case ready.Status == metav1.ConditionTrue:
		return ""
	default:
		return cmp.Or(ready.Message, ready.Reason, "It is not ready")
	}
}
