package main

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/test/bench/internal/scrape"
)

// mode is how a pipeline runs.
type mode string

const (
	jobMode     mode = "job"
	warmMode    mode = "warm"
	composeMode mode = "compose"
)

const (
	// newKindTime is for how long after a CRD is established the API server holds up each creation, by two seconds.
	newKindTime = 5 * time.Second
	// batchLabel lets a watch see some requests without the thousands beside them.
	batchLabel = "bench.troth.dev/batch"
)

var jobCreation = scrape.Call{Resource: "jobs", Verb: "POST", Code: "201"}

const crdTemplate = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: items.%[1]s}
spec:
  group: %[1]s
  scope: Namespaced
  names: {kind: Item, plural: items}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec: {type: object, properties: {size: {type: string}}}
`

// The resource's id makes its file measuredFile.
const compositionTemplate = `
  compose:
    resources:
      - id: measured
        template:
          apiVersion: v1
          kind: ConfigMap
          metadata: {name: "${request.metadata.namespace}-${request.metadata.name}", namespace: default}
          data: {version: %q, size: "${request.spec.size}"}
`

// promise is a Promise whose one pipeline writes one small ConfigMap, which holds the version.
type promise struct {
	*site
	name     string
	mode     mode
	selector map[string]string
	versions int
	// size counts the requests of a fleet.
	size int
}

// newPromise makes a site for a Promise.
func (b *bench) newPromise(ctx context.Context, m mode, destinations int) (*promise, error) {
	s, err := b.newSite(ctx, b.platform, destinations)
	if err != nil {
		return nil, err
	}
	return s.addPromise(ctx, m, s.labels())
}

// addPromise returns once requests can be made at full speed.
func (s *site) addPromise(ctx context.Context, m mode, selector map[string]string) (*promise, error) {
	p := &promise{site: s, name: s.id + "-" + string(m), mode: m, selector: selector}
	if err := p.publish(ctx); err != nil {
		return nil, err
	}
	available := query{what: "available Promises", path: platformAPI + "/promises", fields: "metadata.name=" + p.name, mustWork: true}
	if err := s.await(ctx, 1, available, holds(api.AvailableCondition)); err != nil {
		return nil, err
	}
	return p, pause(ctx, newKindTime)
}

func (p *promise) group() string { return p.name + ".example.com" }
func (p *promise) items() string { return p.path("/apis/"+p.group()+"/v1", "items") }

func version(number int) string { return fmt.Sprint("v", number) }

// checkMode refuses figures of warm pods that are really those of Jobs, to which such a pipeline may fall back.
func (p *promise) checkMode(c cost) error {
	if jobs := c.calls[jobCreation]; p.mode != jobMode && jobs > 0 {
		return fmt.Errorf("the figures are not those of the mode %s, since %.0f Jobs were made", p.mode, jobs)
	}
	return nil
}

// publish applies the next version.
func (p *promise) publish(ctx context.Context) error {
	p.versions++
	spec := fmt.Sprintf("\n  containers: [{name: render, image: %s, command: [%s, render, %s]}]\n", podImage, podProgram, version(p.versions))
	switch p.mode {
	case warmMode:
		spec += "  execution: {mode: Warm}\n"
	case composeMode:
		spec = fmt.Sprintf(compositionTemplate, version(p.versions))
	}
	pipeline, err := yaml.YAMLToJSON([]byte("apiVersion: platform.kratix.io/v1alpha1\nkind: Pipeline\nmetadata: {name: render}\nspec:" + spec))
	if err != nil {
		return err
	}
	crd, err := yaml.YAMLToJSON(fmt.Appendf(nil, crdTemplate, p.group()))
	if err != nil {
		return err
	}
	object := &api.Promise{ObjectMeta: p.meta(p.name), Spec: api.PromiseSpec{
		API:                  &runtime.RawExtension{Raw: crd},
		DestinationSelectors: []api.Selector{{MatchLabels: p.selector}},
		Workflows:            api.Workflows{Resource: api.WorkflowActions{Configure: []runtime.RawExtension{{Raw: pipeline}}}},
	}}
	object.Labels[api.PromiseVersionLabel] = version(p.versions)
	if p.versions == 1 {
		return p.Create(ctx, object)
	}
	return p.Patch(ctx, object, client.MergeFrom(&api.Promise{}))
}

// batch is requests that are watched together.
type batch struct {
	*promise
	label string
}

func (p *promise) batch(label string) batch { return batch{p, label} }

func (b batch) requests(count int) (bodies [][]byte) {
	for i := range count {
		bodies = append(bodies, fmt.Appendf(nil,
			`{"apiVersion": "%[1]s/v1", "kind": "Item", "metadata": {"name": "%[2]s-%[3]d", "labels": {%[4]q: %[2]q}}, "spec": {"size": "small"}}`,
			b.group(), b.label, i, batchLabel))
	}
	return bodies
}

func (b batch) query(what string) query {
	return query{what: what, path: b.items(), labels: batchLabel + "=" + b.label, mustWork: true}
}

func (b batch) followReconciled(ctx context.Context) (*tally, error) {
	return b.follow(ctx, b.query("Reconciled requests"), holds(api.ReconciledCondition))
}

// fill creates requests that are not timed.
func (b batch) fill(ctx context.Context, count int) error {
	if err := b.post(ctx, b.items(), b.requests(count)...); err != nil {
		return err
	}
	return b.await(ctx, count, b.query("Reconciled requests"), holds(api.ReconciledCondition))
}

func (b batch) delete(ctx context.Context) error {
	kind := &unstructured.Unstructured{}
	kind.SetAPIVersion(b.group() + "/v1")
	kind.SetKind("Item")
	if err := b.DeleteAllOf(ctx, kind, client.InNamespace(b.id), client.MatchingLabels{batchLabel: b.label}); err != nil {
		return err
	}
	return b.await(ctx, 0, b.query("requests"), exists)
}
