package console

import (
	"errors"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/internal/caller"
	"github.com/troth-platform/troth/internal/catalog"
	"github.com/troth-platform/troth/internal/outline"
	"github.com/troth-platform/troth/internal/request"
	"github.com/troth-platform/troth/internal/trace"
	"github.com/troth-platform/troth/lib/manifest"
)

const filesShown = 20

// The tabs of a subject's page, beside its overview.
const (
	logsTab  = "logs"
	filesTab = "files"
	yamlTab  = "yaml"
)

// subjectPage is a request's or a Promise's. Its event stream sends it again whenever it differs.
type subjectPage struct {
	*trace.View
	Path, Tab, CSRF string
	// Stream is the address of its events.
	Stream  string
	UID     types.UID
	Actions []action
	// Each tab has its own of the rest.
	Trees    []outline.Node
	All      bool
	Versions *versions
	Logs     *logs
	Files    *files
	YAML     string
}

type files struct {
	Items   []trace.File
	Total   int
	LeftOut caller.Omissions
	Pager   pager
}

// find reads the request or the Promise that the path names. The offer is nil for a Promise.
func (v *visit) find() (subject *request.Subject, offer *catalog.Offer, err error) {
	namespace, name := v.r.PathValue("namespace"), v.r.PathValue("name")
	address := request.PromiseAddress(name)
	if request.CheckName(name) != nil || namespace != "" && !isNamespace(namespace) {
		return nil, nil, errNoPage
	}
	if namespace != "" {
		if offer, err = v.offers(namespace).FindKind(v.ctx, v.r.PathValue("promise")); err != nil {
			return nil, nil, err
		}
		address = request.AddressOf(offer, namespace, name)
	}
	subject, err = request.Get(v.ctx, v.client, address)
	return subject, offer, err
}

func (v *visit) subject() error {
	subject, _, err := v.find()
	if errors.Is(err, request.ErrNotFound) && v.r.URL.Query().Has("deleted") {
		return v.show(http.StatusOK, "gone", "Deleted", v.r.PathValue("name"))
	} else if err != nil {
		return err
	}
	page, err := v.look(subject, v.rightsOn(subject))
	if err != nil {
		return err
	}
	return v.show(http.StatusOK, "subject", subject.Name, page)
}

// look reads what the tab that was asked for shows.
func (v *visit) look(subject *request.Subject, may rights) (page *subjectPage, err error) {
	query := v.r.URL.Query()
	page = &subjectPage{
		View: &trace.View{Summary: subject.Summary()}, Path: pathOf(subject.Address), Tab: query.Get("tab"), All: query.Has("all"),
		CSRF: v.session.CSRF, UID: subject.Object.GetUID(), Actions: actionsOn(subject, may),
	}
	// A stream that comes back must not choose the namespace again.
	query.Del("namespace")
	query.Set("uid", string(page.UID))
	page.Stream = page.Path + "/events?" + query.Encode()
	switch page.Tab {
	case "":
		err = v.overview(subject, page)
	case logsTab:
		page.Logs = readLogs(v.ctx, v.client, subject)
	case filesTab:
		page.Files = &files{}
		page.Files.Items, page.Files.Total, page.Files.LeftOut = trace.Files(v.ctx, v.client, subject, v.offset(), filesShown)
		page.Files.Pager = v.offsetPager(page.Path, v.offset()+filesShown, page.Files.Total)
	case yamlTab:
		// A Promise's dependencies may hold Secrets.
		if subject.IsPromise() {
			return nil, errNoPage
		}
		page.YAML, err = yamlOf(subject.Object)
	default:
		err = errNoPage
	}
	return page, err
}

func (v *visit) overview(subject *request.Subject, page *subjectPage) error {
	seen, err := trace.Gather(v.ctx, v.offers(subject.Namespace), subject, trace.Whole)
	if err != nil {
		return err
	}
	*page.View = trace.Explain(seen)
	page.Trees = outline.Outliner{Now: time.Now(), All: page.All, More: "Show all"}.Trees(page.View)
	if subject.IsPromise() {
		page.Versions = v.versionsOf(subject)
	}
	return nil
}

// yamlOf gives a request as it would be kept in a file. GitOps would keep putting back a label that steers it.
func yamlOf(object *unstructured.Unstructured) (string, error) {
	kept := request.Manifest(object)
	labels := kept.GetLabels()
	for _, label := range []string{api.PausedLabel, api.WorkflowSuspendedLabel, api.ManualReconciliationLabel} {
		delete(labels, label)
	}
	if len(labels) == 0 {
		labels = nil
	}
	kept.SetLabels(labels)
	text, err := manifest.MarshalSorted(kept.Object)
	return string(text), err
}
