package scaffold

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/troth-platform/troth/internal/offline"
	"github.com/troth-platform/troth/lib/archive"
	"github.com/troth-platform/troth/lib/manifest"
	"github.com/troth-platform/troth/lib/programs"
)

const (
	helmFlavour = "helm"
	helmTimeout = 5 * time.Minute
	// maxReleaseName is Helm's limit.
	maxReleaseName = 53
)

// chart is a Helm chart's files, and what its Chart.yaml says.
type chart struct {
	Name, Version, Description, Type string
	Dependencies                     []struct{ Name, Alias string }

	files map[string][]byte
}

// helm runs Helm on one archive of a chart. None of its commands contacts a cluster.
type helm struct{ program, scratch, archive string }

// fromChart copies a chart into a shell pipeline, and makes the API of its values.
func (p *plan) fromChart(ctx context.Context, options Options) (err error) {
	var h helm
	if h.program, err = programs.Find(ctx, programs.Helm, options.Progress); err != nil {
		return err
	}
	if h.scratch, err = os.MkdirTemp("", "troth-chart-"); err != nil {
		return err
	}
	defer os.RemoveAll(h.scratch)
	if err = h.fetch(ctx, options.Chart, options.ChartVersion); err == nil {
		err = p.useChart(ctx, h)
	}
	if err != nil {
		return fmt.Errorf("chart %s: %w", options.Chart, err)
	}
	return nil
}

func (p *plan) useChart(ctx context.Context, h helm) error {
	c, err := readChart(h.archive)
	if err != nil {
		return err
	}
	spec, shown, err := c.specSchema()
	if err != nil {
		return err
	}
	p.useContainer(helmFlavour)
	p.Chart, p.Output, p.copied = c.Name+" "+c.Version, "release.yaml", map[string][]byte{}
	for name, content := range c.files {
		p.copied["pipeline/chart/"+name] = content
	}
	p.Schema = &props{Type: "object", Description: c.Description}
	setProperty(p.Schema, "metadata", props{Type: "object", Properties: map[string]props{"name": {Type: "string", MaxLength: new(int64(maxReleaseName))}}})
	if setProperty(p.Schema, "spec", spec); len(spec.Required) > 0 {
		p.Schema.Required = []string{"spec"}
	}
	values := exampleObject(&spec)
	maps.Copy(values, shown)
	p.Example = map[string]any{"spec": values}
	if err := p.addChartCRDs(c); err != nil {
		return err
	}
	if h.render(ctx, map[string]any{}) != nil {
		p.BareFailure = "exited with code 1"
	}
	if err := h.render(ctx, values); err != nil {
		p.note("the chart does not render with the values in %s, and troth test fails until it does: %v", requestFile, err)
	}
	return ctx.Err()
}

// fetch gives every kind of chart one form. Packing a folder also applies its .helmignore, and checks that it has its dependencies.
func (h *helm) fetch(ctx context.Context, reference, version string) error {
	local, err := filepath.Abs(reference)
	if err != nil {
		return err
	}
	info, err := os.Stat(local)
	switch {
	case err == nil && version != "":
		return errors.New("it is on this machine, so it has one version; leave out --chart-version")
	case err == nil && !info.IsDir():
		h.archive = local
		return nil
	case err == nil:
		err = h.run(ctx, "package", "--destination", h.scratch, local)
	case !strings.Contains(reference, "/") || strings.ContainsAny(reference[:1], "./-"):
		return errors.New("there is no such folder or file; a chart elsewhere is REPOSITORY/NAME, or a URL")
	default:
		err = h.run(ctx, "pull", "--destination", h.scratch, "--version="+version, reference)
	}
	if err != nil {
		return err
	}
	written, err := os.ReadDir(h.scratch)
	if err != nil || len(written) != 1 {
		return errors.Join(errors.New("helm wrote no archive"), err)
	}
	h.archive = filepath.Join(h.scratch, written[0].Name())
	return nil
}

func (h *helm) render(ctx context.Context, values map[string]any) error {
	file := filepath.Join(h.scratch, "values.json")
	encoded, err := json.Marshal(values)
	if err == nil {
		err = os.WriteFile(file, encoded, 0o600)
	}
	if err != nil {
		return err
	}
	return h.run(ctx, "template", "example", h.archive, "--namespace", "default", "--values", file)
}

func (h *helm) run(ctx context.Context, args ...string) error {
	ctx, cancel := context.WithTimeout(ctx, helmTimeout)
	defer cancel()
	var complaint strings.Builder
	command := exec.CommandContext(ctx, h.program, args...)
	command.Stderr, command.WaitDelay = &complaint, time.Second
	err := command.Run()
	if err == nil {
		return nil
	}
	said, _, _ := strings.Cut(complaint.String(), "Use --debug flag")
	if said = strings.TrimPrefix(strings.TrimSpace(said), "Error: "); said == "" {
		return fmt.Errorf("helm %s: %w", args[0], errors.Join(err, ctx.Err()))
	} else if strings.Contains(said, "missing in charts/ directory") && !strings.Contains(said, "helm dependency build") {
		said += "; run helm dependency build on it first"
	}
	return fmt.Errorf("helm %s: %s", args[0], said)
}

func readChart(file string) (*chart, error) {
	files, err := unpackChart(file)
	if err != nil {
		return nil, fmt.Errorf("it cannot be read as a chart's archive: %w", err)
	}
	c := &chart{files: files}
	if err := manifest.DecodeSole(files["Chart.yaml"], c); err != nil {
		return nil, fmt.Errorf("its Chart.yaml: %w", err)
	}
	switch {
	case c.Name == "":
		return nil, errors.New("it has no Chart.yaml with a name; give a chart's folder or archive")
	case c.Type == "library":
		return nil, errors.New("it is a library, which renders nothing; give a chart that uses it")
	}
	return c, nil
}

// unpackChart gives the files below the archive's top folder.
func unpackChart(file string) (map[string][]byte, error) {
	packed, err := os.Open(file)
	if err != nil {
		return nil, err
	}
	defer packed.Close()
	plain, err := gzip.NewReader(packed)
	if err != nil {
		return nil, err
	}
	var budget archive.Budget
	for entries, files := tar.NewReader(plain), map[string][]byte{}; ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return files, nil
		} else if err != nil {
			return nil, err
		}
		if budget.Spend(header.Size) != nil {
			return nil, fmt.Errorf("it holds more than %d files or %d MiB", archive.MaxFiles, archive.MaxBytes>>20)
		}
		if header.Typeflag != tar.TypeReg {
			continue
		}
		_, name, _ := strings.Cut(strings.TrimPrefix(header.Name, "./"), "/")
		if !fs.ValidPath(name) || name == "." {
			return nil, fmt.Errorf("%q is not inside the chart's folder", header.Name)
		}
		if files[name], err = io.ReadAll(entries); err != nil {
			return nil, err
		}
	}
}

// addChartCRDs makes dependencies of the folders crds, which helm template leaves out and all releases share.
func (p *plan) addChartCRDs(c *chart) error {
	var all []*offline.Document
	for _, name := range keys(c.files) {
		folders := strings.Split(path.Dir(name), "/")
		for len(folders) > 2 && folders[0] == "charts" {
			folders = folders[2:]
		}
		if folders[0] != "crds" || !manifest.IsManifest(name) {
			continue
		}
		documents, problems := offline.Read(name, c.files[name])
		if err := problems.Err(); err != nil {
			return err
		}
		for _, d := range documents {
			if d.SetUID(""); !slices.ContainsFunc(all, func(known *offline.Document) bool {
				return known.GetKind() == d.GetKind() && known.GetName() == d.GetName()
			}) {
				all = append(all, d)
			}
		}
	}
	p.addDependencies(all)
	return nil
}
