package offline

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/admission"
	"github.com/troth-platform/troth/lib/phrase"
)

var (
	crdKind         = apiextensions.Kind("CustomResourceDefinition")
	destinationKind = schema.GroupKind{Group: api.GroupVersion.Group, Kind: "Destination"}
)

// Report is the outcome of Validate. Its JSON is that of troth validate.
type Report struct {
	// Valid is true if there is no error.
	Valid bool `json:"valid"`
	// Checked and Skipped count objects. Skipped are those of kinds with no schema at hand.
	Checked int `json:"checked"`
	Skipped int `json:"skipped"`
	// Problems are in the order of the files.
	Problems Problems `json:"problems"`
}

// Summary is a line such as "2 objects checked, 1 skipped: 1 error, 0 warnings".
func (r Report) Summary() string {
	summary := phrase.Count(r.Checked, "object") + " checked"
	if r.Skipped > 0 {
		summary += fmt.Sprintf(", %d skipped", r.Skipped)
	}
	return summary + ": " + phrase.Count(len(r.Problems.Errors()), "error") + ", " + phrase.Count(len(r.Problems.Warnings()), "warning")
}

// Validate judges the objects in files and folders, each as a new one. Requests are checked against the Promises and CRDs among
// them, or else against the promise.yaml beside them. The error is that of ctx.
func Validate(ctx context.Context, names []string, stdin io.Reader) (Report, error) {
	files := readAll(names, stdin)
	v := validator{report: Report{Problems: Problems{}}, opened: map[string]bool{}}
	for _, pass := range []func(context.Context, *file, *Document) Problems{v.define, v.check} {
		for _, one := range files {
			v.opened[filepath.Clean(one.name)] = true
			for _, d := range one.documents {
				if one.problems = append(one.problems, pass(ctx, one, d)...); ctx.Err() != nil {
					return Report{}, ctx.Err()
				}
			}
		}
	}
	for _, one := range files {
		v.report.Problems = append(v.report.Problems, one.problems.sorted()...)
	}
	if v.report.Checked == 0 && len(v.report.Problems.Errors()) == 0 {
		v.report.Problems = append(v.report.Problems, Problem{Severity: Error, Message: "the files hold nothing to check; name a Promise, a request or a folder with some"})
	}
	v.report.Valid = len(v.report.Problems.Errors()) == 0
	return v.report, nil
}

type validator struct {
	report      Report
	definitions []definition
	opened      map[string]bool
}

// definition is a Promise or a CRD, and the kind that it declares.
type definition struct {
	*Document
	kind schema.GroupKind
	// api is nil if the kind is declared with an error.
	api *API
}

func isDefinition(d *Document) bool {
	return d.IsPromise() || d.GroupVersionKind().GroupKind() == crdKind
}

func (v *validator) define(ctx context.Context, _ *file, d *Document) Problems {
	if !isDefinition(d) {
		return nil
	}
	v.report.Checked++
	defined, problems := definitionOf(ctx, d)
	f := findings{d, problems}
	if defined.kind.Kind == "" {
		return f.problems
	}
	if i := slices.IndexFunc(v.definitions, func(other definition) bool {
		return other.kind == defined.kind && other.IsPromise() && d.IsPromise() && other.GetName() != d.GetName()
	}); i >= 0 {
		f.warn("spec.api", "the Promise %s in %s serves %s too, and a cluster takes only one of them", v.definitions[i].GetName(), v.definitions[i].File, defined.kind)
	}
	v.definitions = append(v.definitions, defined)
	return f.problems
}

func definitionOf(ctx context.Context, d *Document) (defined definition, problems Problems) {
	defined.Document = d
	crd := d.Object
	if d.IsPromise() {
		var promise Promise
		promise, problems = reviewPromise(ctx, d)
		defined.api = promise.API
		if crd, _ = nested(d.Object, "spec", "api").(map[string]any); len(crd) == 0 {
			crd, _ = nested(d.Object, "spec", "xaasCrd").(map[string]any)
		}
	} else {
		defined.api, problems = AdmitCRD(ctx, d)
	}
	defined.kind.Group, _ = nested(crd, "spec", "group").(string)
	defined.kind.Kind, _ = nested(crd, "spec", "names", "kind").(string)
	return defined, problems
}

func (v *validator) check(ctx context.Context, in *file, d *Document) Problems {
	kind, f := d.GroupVersionKind().GroupKind(), &findings{document: d}
	if isDefinition(d) {
		return nil
	}
	if kind.Group == "kustomize.config.k8s.io" || scheme.Scheme.Recognizes(d.GroupVersionKind()) {
		v.report.Skipped++
		return nil
	}
	defined := v.definitionFor(ctx, d)
	switch {
	case defined == nil && platformAPIs()[kind] != nil:
		v.report.Checked++
		checkPlatformObject(ctx, f, platformAPIs()[kind])
	case defined == nil:
		v.report.Skipped++
		v.unknownKind(f, in.found)
	case defined.api == nil:
		v.report.Skipped++
		severity := Error
		if v.opened[filepath.Clean(defined.File)] {
			severity = Warning
		}
		f.add(severity, "kind", "is not checked, since the API of "+defined.GetKind()+" "+defined.GetName()+" has errors; mend those in "+defined.File)
	default:
		v.report.Checked++
		defined.api.admit(ctx, f, nil)
	}
	return f.problems
}

func checkPlatformObject(ctx context.Context, f *findings, served *API) {
	object := served.admit(ctx, f, nil)
	if object == nil || served.Kind().GroupKind() != destinationKind {
		return
	}
	// One that does not decode has broken its schema.
	if destination, err := decode[api.Destination](object.Object); err == nil {
		review, later := admission.ReviewDestination(destination), &findings{document: f.document}
		later.addReview(review.Refusals, review.Warnings)
		f.addNew(later.problems, "")
	}
}

// definitionFor prefers the nearest, since folders may hold several versions of one Promise.
func (v *validator) definitionFor(ctx context.Context, d *Document) *definition {
	var best *definition
	for i := range v.definitions {
		if one := &v.definitions[i]; one.kind == d.GroupVersionKind().GroupKind() && (best == nil || nearness(one.File, d.File) >= nearness(best.File, d.File)) {
			best = one
		}
	}
	beside := filepath.Join(filepath.Dir(d.File), promiseFile)
	if _, tried := v.opened[beside]; best != nil && v.opened[filepath.Clean(best.File)] || tried || d.File == stdinName || !isFile(beside) {
		return best
	}
	v.opened[beside] = false
	documents, _ := ReadFile(beside, nil)
	for _, one := range slices.DeleteFunc(documents, func(one *Document) bool { return !one.IsPromise() }) {
		defined, _ := definitionOf(ctx, one)
		v.definitions = append(v.definitions, defined)
	}
	return v.definitionFor(ctx, d)
}

// nearness rises with the leading folders that two files share, and falls a little with those that only the first has.
func nearness(from, to string) int {
	a, b := strings.Split(filepath.Clean(from), string(filepath.Separator)), strings.Split(filepath.Clean(to), string(filepath.Separator))
	shared := 0
	for shared < min(len(a), len(b)) && a[shared] == b[shared] {
		shared++
	}
	return shared<<16 - len(a)
}

// unknownKind is only a warning in a folder, which may hold objects for workers too, unless the kind looks like a typo.
func (v *validator) unknownKind(f *findings, found bool) {
	written := f.document.GroupVersionKind()
	known := map[string][]string{}
	for kind := range platformAPIs() {
		known[kind.Group] = append(known[kind.Group], kind.Kind)
	}
	for _, one := range v.definitions {
		known[one.kind.Group] = append(known[one.kind.Group], one.kind.Kind)
	}
	if likely := Suggest(written.Kind, known[written.Group]); likely != "" {
		f.refuse("kind", "the group %s has no kind %s", written.Group, written.Kind).suggest(likely)
		return
	}
	var groups []string
	for group, kinds := range known {
		if slices.Contains(kinds, written.Kind) {
			groups = append(groups, group)
		}
	}
	// With no slash, all of it is read as the version.
	if written.Group == "" && len(groups) == 1 {
		f.refuse("apiVersion", "must be a group and a version, such as %s/v1alpha1", groups[0])
		return
	}
	if likely := Suggest(written.Group, groups); likely != "" {
		f.refuse("apiVersion", "the group %s has no kind %s", written.Group, written.Kind).suggest(likely + "/" + written.Version)
		return
	}
	const message = "is not checked, since no Promise or CRD in these files serves %s at %s; name the file that has it too"
	if found {
		f.warn("kind", message, written.Kind, f.document.GetAPIVersion())
	} else {
		f.refuse("kind", message, written.Kind, f.document.GetAPIVersion())
	}
}
