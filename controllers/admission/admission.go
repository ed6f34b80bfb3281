// Package admission judges writes to the platform's kinds by the rules that their
// CRDs cannot state. It judges only what a write changes, so that an object which
// was stored before a rule can still be edited and deleted. config/admission says
// which writes are sent here.
package admission

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"
	webhook "sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/troth-platform/troth/lib/settings"
)

// ConfigurationName names both the validating and the mutating webhook configuration.
const ConfigurationName = "troth"

// timeLimit is below the configurations' timeout, so that the client learns which step was slow.
const timeLimit = 25 * time.Second

// judge reads from the API server and never from a cache, which would miss
// the object that came just before this one in the same file.
type judge struct {
	live     client.Client
	defaults settings.Workflows
}

// write is an attempt to change an object. before is nil for a creation, and after for a deletion.
type write[T any] struct {
	before, after *T
	user          authenticationv1.UserInfo
}

// verdict accepts a write unless it has refusals.
type verdict struct{ refusals, warnings []string }

func (v *verdict) refuse(refusals ...string) { v.refusals = append(v.refusals, refusals...) }
func (v *verdict) warn(warnings ...string)   { v.warnings = append(v.warnings, warnings...) }

// Handler answers the API server's admission reviews. defaults are those of pipelines' Jobs.
func Handler(live client.Client, defaults settings.Workflows) http.Handler {
	j := judge{live: live, defaults: defaults}
	routes := http.NewServeMux()
	for path, handler := range map[string]webhook.HandlerFunc{
		"/validate/promises":          validating(j.promise),
		"/validate/promise-deletions": validating(j.promiseDeletion),
		"/validate/promiserevisions":  validating(j.revision),
		"/validate/promisereleases":   validating(j.release),
		"/validate/destinations":      validating(j.destination),
		"/validate/dryruns":           validating(j.dryRun),
		"/default/destinations":       defaultDestination,
	} {
		routes.Handle("POST "+path, &webhook.Webhook{Handler: handler})
	}
	return routes
}

// validating serves rules. Their error means that they could not be checked, which refuses the write too.
func validating[T any](rules func(context.Context, write[T], *verdict) error) webhook.HandlerFunc {
	return func(ctx context.Context, request webhook.Request) webhook.Response {
		before, oldErr := decode[T](request.OldObject.Raw)
		after, err := decode[T](request.Object.Raw)
		if after == nil && (before == nil || request.Operation != admissionv1.Delete) {
			err = errors.New("the review lacks its object")
		}
		if err = errors.Join(oldErr, err); err != nil {
			return webhook.Errored(http.StatusBadRequest, err)
		}
		ctx, cancel := context.WithTimeout(ctx, timeLimit)
		defer cancel()
		var v verdict
		switch err := rules(ctx, write[T]{before: before, after: after, user: request.UserInfo}, &v); {
		case len(v.refusals) > 0:
			return webhook.Denied(request.Kind.Kind + " " + request.Name + ": " + strings.Join(v.refusals, "\n")).WithWarnings(v.warnings...)
		case err != nil:
			return webhook.Errored(http.StatusInternalServerError, fmt.Errorf("%s %s could not be checked, so try again: %w", request.Kind.Kind, request.Name, err))
		}
		return webhook.Allowed("").WithWarnings(v.warnings...)
	}
}

func decode[T any](raw []byte) (*T, error) {
	if len(raw) == 0 {
		return nil, nil
	}
	object := new(T)
	return object, json.Unmarshal(raw, object)
}

// find gives nil if there is no such object of a cluster-scoped kind.
func find[T any, P interface {
	*T
	client.Object
}](ctx context.Context, live client.Reader, name string) (*T, error) {
	// The client would fail on a name that no object can have.
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return nil, nil
	}
	object := new(T)
	if err := live.Get(ctx, client.ObjectKey{Name: name}, P(object)); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return object, nil
}
