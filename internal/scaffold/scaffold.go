// Package scaffold makes the folder of a new Promise: its API and pipeline, an example request, test cases and a README.
// It starts from nothing, from a Helm chart or from an operator's CRD, and gives only a Promise that a cluster would accept.
package scaffold

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/gobuffalo/flect"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/troth-platform/troth/internal/imagebuild"
	"github.com/troth-platform/troth/internal/offline"
)

// The kinds of pipeline of a Promise that starts from nothing.
const (
	Compose = "compose"
	Go      = "go"
	Python  = "python"
	Shell   = "shell"
)

// Pipelines lists them.
var Pipelines = []string{Compose, Go, Python, Shell}

const (
	// DefaultGroup is reserved for examples, so it clashes with no real one.
	DefaultGroup = "platform.example.com"

	// maxName leaves room for the rest of <promise>-resource-configure-main, which may have 60 characters.
	maxName = 36

	promiseFile = "promise.yaml"
	requestFile = "request.yaml"
	bareFile    = "tests/no-spec/request.yaml"
)

type props = apiextensionsv1.JSONSchemaProps

// Options say what to make. At most one of Pipeline, Chart and CRDFile is set.
type Options struct {
	Name string
	// Group is DefaultGroup, and Kind follows from the name, unless they are set.
	Group, Kind string
	// Pipeline is one of Pipelines. The default is Compose.
	Pipeline string
	// Chart is a folder, an archive, or what helm pull takes. ChartVersion is for the last.
	Chart, ChartVersion string
	// CRDFile may be offline.Stdin. CRDKind picks one of its CRDs.
	CRDFile, CRDKind string
	Stdin            io.Reader
	// Progress, if set, hears of installations.
	Progress io.Writer
}

// Scaffold is a Promise's folder.
type Scaffold struct {
	// Files are by their paths, with forward slashes.
	Files map[string][]byte
	// Notes are what the author should know or do first.
	Notes []string
}

// plan is what the templates are filled from.
type plan struct {
	Name, Group, Version, Kind, Plural string
	// Flavour names the folder of templates that is added to the common one, if there is one.
	Flavour string
	// Schema is nil for the starter's.
	Schema *props
	// Example is the example request, but for its identity.
	Example map[string]any
	// Output is the one file that the pipeline writes.
	Output string
	// BareFailure is part of the refusal of a request with no spec, if it is refused.
	BareFailure  string
	Dependencies []map[string]any
	// Image is set for a container, Chart for a chart, and Wrapped for a CRD.
	Image, Chart string
	Wrapped      *wrapped

	copied map[string][]byte
	notes  []string
}

func (p *plan) note(format string, args ...any) {
	p.notes = append(p.notes, fmt.Sprintf(format, args...))
}

// New makes a scaffold, and writes nothing.
func New(ctx context.Context, options Options) (*Scaffold, error) {
	p, err := named(options)
	if err != nil {
		return nil, err
	}
	switch {
	case options.Chart != "":
		err = p.fromChart(ctx, options)
	case options.CRDFile != "":
		err = p.fromCRD(ctx, options)
	default:
		err = p.fromNothing(cmp.Or(options.Pipeline, Compose))
	}
	if err != nil {
		return nil, err
	}
	if err := p.try(ctx); err != nil {
		return nil, err
	}
	files, err := p.files()
	return &Scaffold{Files: files, Notes: p.notes}, err
}

var kindPattern = regexp.MustCompile(`^[A-Z][A-Za-z0-9]{0,56}$`)

func named(options Options) (*plan, error) {
	p := &plan{Name: options.Name, Group: cmp.Or(options.Group, DefaultGroup), Version: "v1alpha1", Kind: options.Kind}
	if len(validation.IsDNS1035Label(p.Name)) > 0 || len(p.Name) > maxName {
		return nil, fmt.Errorf("%q cannot name a Promise; use up to %d lower-case letters, digits and dashes, starting with a letter, such as message-queue", p.Name, maxName)
	}
	if p.Kind == "" {
		for part := range strings.FieldsFuncSeq(p.Name, func(letter rune) bool { return letter == '-' }) {
			p.Kind += strings.ToUpper(part[:1]) + part[1:]
		}
	}
	if !kindPattern.MatchString(p.Kind) {
		return nil, fmt.Errorf("%q cannot be a kind; use up to 57 letters and digits, starting with a capital, such as MessageQueue", p.Kind)
	}
	if len(validation.IsDNS1123Subdomain(p.Group)) > 0 || !strings.Contains(p.Group, ".") {
		return nil, fmt.Errorf("%q cannot be an API group; use a domain of yours in lower case, such as %s", p.Group, DefaultGroup)
	}
	p.Plural = strings.ToLower(flect.Pluralize(p.Kind))
	return p, nil
}

func (p *plan) fromNothing(pipeline string) (err error) {
	if !slices.Contains(Pipelines, pipeline) {
		return fmt.Errorf("%q is no kind of pipeline; use one of %s", pipeline, strings.Join(Pipelines, ", "))
	}
	p.Output, p.Example = "config.yaml", map[string]any{"spec": map[string]any{"greeting": "Good morning"}}
	if pipeline != Compose {
		p.useContainer(pipeline)
	}
	if pipeline == Go {
		p.copied, err = sdkFiles()
	}
	return err
}

func (p *plan) useContainer(flavour string) {
	p.Flavour, p.Image = flavour, imagebuild.Registry+"/"+p.Name+"-pipeline:dev"
}

// try judges the Promise and both requests as a cluster would.
func (p *plan) try(ctx context.Context) error {
	files, err := p.files()
	if err != nil {
		return err
	}
	documents := map[string]*offline.Document{}
	for _, name := range []string{promiseFile, requestFile, bareFile} {
		read, problems := offline.Read(name, files[name])
		if len(read) != 1 {
			return errors.Join(fmt.Errorf("the %s that this gives cannot be read", name), problems.Err())
		}
		documents[name] = read[0]
	}
	promise, problems := offline.AdmitPromise(ctx, documents[promiseFile])
	if promise == nil {
		for i := range problems {
			problems[i].File, problems[i].Line = "", 0
		}
		return fmt.Errorf("a cluster would refuse the Promise that this gives:\n%w", problems.Err())
	}
	for _, warning := range problems {
		p.note("%s", warning.Text())
	}
	if _, problems := promise.API.Create(ctx, documents[bareFile]); problems.Err() != nil {
		p.BareFailure = problems.Errors()[0].Message
	}
	if _, problems := promise.API.Create(ctx, documents[requestFile]); problems.Err() != nil {
		p.note("%s needs values that cannot be guessed, and troth test fails until you set them:\n%v", requestFile, problems.Err())
	}
	return nil
}
