package render

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/troth-platform/troth/internal/render/platform"
	"github.com/troth-platform/troth/pipelines"
	"github.com/troth-platform/troth/pipelines/bundle"
	"github.com/troth-platform/troth/pipelines/container/local/engine"
	"github.com/troth-platform/troth/pipelines/container/local/images"
	"github.com/troth-platform/troth/pipelines/container/local/podrun"
)

// Run implements workflow.Stage. A container that fails is not retried.
func (s *stage) Run(ctx context.Context, run *pipelines.Run, stored *unstructured.Unstructured) (*bundle.Bundle, error) {
	run.DryRun = s.preview
	node, err := s.node(ctx)
	if err != nil {
		return nil, err
	}
	gate, err := platform.Open(s.backend, run, stored)
	if err != nil {
		return nil, err
	}
	defer gate.Close()
	if node.Cluster, err = podrun.NewCluster(gate.Config); err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "troth-render-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = podrun.RemoveAll(dir) }()
	absolute, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	pod, err := node.NewPod(run, absolute)
	if err != nil {
		return nil, err
	}
	limit := cmp.Or(s.Timeout, DefaultTimeout)
	bounded, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	collected, err := pod.Attempt(bounded)
	s.showLogs(run, absolute)
	switch failure, _ := errors.AsType[*podrun.Failure](err); {
	case errors.Is(err, context.DeadlineExceeded):
		err = fmt.Errorf("its containers were stopped after %s; see their logs with --logs, or allow more with --timeout", limit)
	case failure != nil && failure.Missing && !s.preview:
		err = fmt.Errorf("%w, by giving it with --platform, or in a test case's platform.yaml", err)
	}
	return collected, err
}

func (m *Machine) node(ctx context.Context) (podrun.Node, error) {
	progress := cmp.Or(m.Progress, io.Discard)
	m.prepare.Do(func() {
		if m.engine, m.unfit = engine.Find(ctx, progress); m.unfit == nil && m.Images == nil {
			m.Images, m.unfit = images.Default()
		}
	})
	return podrun.Node{Engine: m.engine, Images: m.Images, Progress: progress}, m.unfit
}

func (m *Machine) showLogs(run *pipelines.Run, dir string) {
	if m.Logs == nil {
		return
	}
	m.logging.Lock()
	defer m.logging.Unlock()
	for _, container := range run.Pipeline.Spec.Containers {
		log, _ := os.ReadFile(podrun.LogFile(dir, container.Name)) // One that never started has none.
		for line := range strings.Lines(string(log)) {
			_, _ = fmt.Fprintf(m.Logs, "[%s/%s] %s\n", run.Pipeline.Metadata.Name, container.Name, strings.TrimSuffix(line, "\n"))
		}
	}
}
