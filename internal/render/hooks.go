package render

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/internal/render/platform"
	"github.com/troth-platform/troth/pipelines"
	"github.com/troth-platform/troth/pipelines/webhook"
)

// Hooks maps a pipeline's name to the server of its hooks. It is a flag's value.
type Hooks map[string]*url.URL

// Set takes PIPELINE=URL.
func (h *Hooks) Set(text string) error {
	name, address, _ := strings.Cut(text, "=")
	server, err := url.Parse(address)
	if name == "" || err != nil || server.Host == "" || server.Scheme != "http" && server.Scheme != "https" {
		return errors.New("write PIPELINE=URL, as in switch=http://127.0.0.1:8090")
	}
	if strings.Trim(server.Path, "/") != "" || server.RawQuery != "" || server.User != nil {
		return errors.New("give only the scheme, host and port, since each hook keeps its own path")
	}
	if *h == nil {
		*h = Hooks{}
	}
	(*h)[name] = server
	return nil
}

func (h *Hooks) String() string { return strings.Join(slices.Sorted(maps.Keys(*h)), ",") }

// Type names the value in help.
func (*Hooks) Type() string { return "PIPELINE=URL" }

// Hook implements workflow.Stage.
func (s *stage) Hook(pipeline *api.Pipeline) pipelines.Evaluator {
	name := pipeline.Metadata.Name
	if s.hooks[name] == nil {
		if s.hooks == nil {
			s.hooks = map[string]pipelines.Evaluator{}
		}
		s.hooks[name] = s.newHook(pipeline)
	}
	return s.hooks[name]
}

func (s *stage) newHook(pipeline *api.Pipeline) pipelines.Evaluator {
	server := s.Hooks[pipeline.Metadata.Name]
	// The address in a Promise is that of the real hook, which may act on what it is told.
	unnamed := fmt.Sprintf("its hook is called only where you say; serve it, and add --hook %s=http://127.0.0.1:PORT", pipeline.Metadata.Name)
	switch {
	case s.preview && pipeline.Spec.Webhook.Finalize != nil:
		return uncalled{Waiting: "its hook is not called, since a dry run would never finalize what it starts"}
	case server == nil && s.preview:
		return uncalled{Waiting: unnamed}
	case server == nil:
		return uncalled{Failure: unnamed}
	}
	step := webhook.NewCaller(secretReader{backend: s.backend}, clock.RealClock{}).Step(redirected(pipeline, server))
	if s.preview {
		return &firstReply{Evaluator: step}
	}
	return step
}

// redirected gives a pipeline whose hooks are on another server. Their credentials go there only over TLS.
func redirected(pipeline *api.Pipeline, server *url.URL) *api.Pipeline {
	moved := *pipeline
	moved.Spec = *pipeline.Spec.DeepCopy()
	for _, hook := range []*api.Hook{&moved.Spec.Webhook.Sync, moved.Spec.Webhook.Finalize, moved.Spec.Webhook.Customize} {
		if hook == nil {
			continue
		}
		address, _ := url.Parse(hook.URL) // Admission has parsed it.
		address.Scheme, address.Host, address.User = server.Scheme, server.Host, nil
		if hook.URL = address.String(); server.Scheme == "http" {
			hook.SecretRef, hook.CABundle = nil, ""
		}
	}
	return &moved
}

// uncalled is a step that only says why it does nothing.
type uncalled pipelines.Evaluation

func (u uncalled) Evaluate(context.Context, *pipelines.Input) (*pipelines.Evaluation, error) {
	return (*pipelines.Evaluation)(&u), nil
}

// firstReply calls a hook once, so that a real one is told of no children but those that exist.
type firstReply struct {
	pipelines.Evaluator
	heard bool
}

func (f *firstReply) Evaluate(ctx context.Context, input *pipelines.Input) (*pipelines.Evaluation, error) {
	if f.heard {
		return &pipelines.Evaluation{}, nil
	}
	evaluation, err := f.Evaluator.Evaluate(ctx, input)
	f.heard = err == nil && evaluation.Status != nil
	return evaluation, err
}

// secretReader reads what a webhook.Caller does, which is one Secret at a time.
type secretReader struct{ backend platform.Backend }

func (r secretReader) Get(ctx context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	secret, isSecret := into.(*corev1.Secret)
	if !isSecret {
		return errors.ErrUnsupported
	}
	found, err := r.backend.Secret(ctx, key)
	if err == nil {
		*secret = *found
	}
	return err
}

func (secretReader) List(context.Context, client.ObjectList, ...client.ListOption) error {
	return errors.ErrUnsupported
}
