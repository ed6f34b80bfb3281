package console

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/internal/catalog"
	"github.com/troth-platform/troth/internal/console/form"
	"github.com/troth-platform/troth/internal/request"
)

// The form values that are the page's own. No field's name starts with a colon.
const (
	stepField     = ":step"
	uidField      = ":uid"
	startField    = ":start"
	reviewedField = ":reviewed"
	// judgedField is on a form that has been submitted, where a missing field stays a problem.
	judgedField = ":judged"
)

// The steps that a form can be posted for. Any other shows what saving would do.
const (
	checkStep = "check"
	saveStep  = "save"
)

type editorPage struct {
	*form.Form
	Offer *catalog.Offer
	// Address has no name until a new request's form has been read.
	Address    request.Address
	Path, CSRF string
	YAML       string
	Warnings   []string
	// Submitted is true if the user has asked for a verdict on the whole form.
	Submitted bool
	// The rest is for a request that exists. Start is its content when the form was first shown.
	Editing bool
	UID     types.UID
	Start   string
	// Theirs is what someone else has changed since, and Change what saving would.
	Theirs, Change *diff
	// Overrides is true if saving would undo some of theirs.
	Overrides bool
	// Reviewed is a hash of the content that Change leads to.
	Reviewed string
	// Part is true of a request that another's output holds.
	Part bool
}

func rootOf(offer *catalog.Offer) (*catalog.Field, error) {
	schema := offer.Schema()
	if schema == nil {
		return nil, &failure{Status: http.StatusConflict, Title: "The Promise " + offer.Name + " has no usable schema", Detail: offer.Message, Advice: "Its owners can see the cause on its page, under Promises."}
	}
	root := offer.Describe().Root()
	root.Open = ptr.Deref(schema.XPreserveUnknownFields, false)
	return root, nil
}

func (v *visit) create() error {
	posted := v.r.PostForm
	suggested := client.ObjectKey{Namespace: v.namespace}
	if typed := strings.TrimSpace(posted.Get("metadata.namespace")); isNamespace(typed) {
		suggested.Namespace = typed
	}
	offer, err := v.offers(suggested.Namespace).FindKind(v.ctx, v.r.PathValue("promise"))
	if errors.Is(err, catalog.ErrNoOffer) && suggested.Namespace != v.namespace {
		// The form stays, and the API server says what is wrong with that namespace.
		offer, err = v.offers(v.namespace).FindKind(v.ctx, v.r.PathValue("promise"))
	}
	if err != nil {
		return err
	}
	root, err := rootOf(offer)
	if err != nil {
		return err
	}
	suggested.Name = fmt.Sprintf("%.20s-%04d", strings.ToLower(offer.Kind), rand.IntN(10000)) //nolint:gosec // A name is no secret.
	page := &editorPage{Form: form.New(root, suggested, posted), Offer: offer, Path: v.r.URL.EscapedPath(), CSRF: v.session.CSRF}
	page.Address = request.AddressOf(offer, page.Key().Namespace, page.Key().Name)
	draft := page.Read().On(page.Address.Blank())
	if page.YAML, err = yamlOf(draft); err != nil {
		page.Problems = append(page.Problems, sentence(err.Error()))
	}
	if v.r.Method == http.MethodPost && !form.Reshapes(posted) && page.checkKey() {
		save := posted.Get(stepField) == saveStep
		_, _, err := request.Revise(keepWarnings(v.ctx, &page.Warnings), v.client, offer, page.Address, !save, func(stored *unstructured.Unstructured) (*unstructured.Unstructured, error) {
			if stored != nil {
				return nil, errNameTaken
			}
			return draft.DeepCopy(), nil
		})
		if err == nil && save {
			return v.goTo(pathOf(page.Address)+"?namespace="+page.Address.Namespace, strings.Join(page.Warnings, " "))
		}
		page.blame(err)
	}
	return v.showEditor(page, "New "+offer.Kind)
}

var errNameTaken = errors.New("another request has this name")

// checkKey reports whether a new request can be sent.
func (p *editorPage) checkKey() bool {
	if err := request.CheckName(p.Address.Name); err != nil {
		p.Name.Problems = append(p.Name.Problems, "Use lower-case letters, digits, dashes and dots, with a letter or a digit at each end")
	}
	if !isNamespace(p.Address.Namespace) {
		p.Namespace.Problems = append(p.Namespace.Problems, "Use at most 63 lower-case letters, digits and dashes")
	}
	return p.Sound()
}

// blame keeps the form, with all that was typed, whatever went wrong.
func (p *editorPage) blame(err error) {
	switch status, isStatus := errors.AsType[*apierrors.StatusError](err); {
	case err == nil || p.Blame(err):
	case errors.Is(err, errNameTaken):
		p.Name.Problems = append(p.Name.Problems, sentence(err.Error()))
	case isStatus && !p.Editing && apierrors.IsNotFound(err) && status.ErrStatus.Details != nil && status.ErrStatus.Details.Kind == "namespaces":
		p.Namespace.Problems = append(p.Namespace.Problems, "There is no such namespace")
	case isStatus:
		p.Problems = append(p.Problems, status.Error())
	default:
		p.Problems = append(p.Problems, sentence(err.Error()))
	}
}

func (v *visit) showEditor(page *editorPage, title string) error {
	if page.Submitted = v.r.Method == http.MethodPost && !form.Reshapes(v.r.PostForm) && v.r.PostForm.Get(stepField) != checkStep; !page.Submitted && !v.r.PostForm.Has(judgedField) {
		page.Excuse()
	}
	if !page.Sound() {
		return v.show(http.StatusUnprocessableEntity, "editor", title, page)
	}
	return v.show(http.StatusOK, "editor", title, page)
}

func (v *visit) edit() error {
	subject, offer, err := v.find()
	if err != nil {
		return err
	}
	root, err := rootOf(offer)
	if err != nil {
		return err
	}
	posted, start := v.r.PostForm, form.ContentOf(subject.Object)
	if v.r.Method == http.MethodPost {
		if start, err = form.ParseContent(posted.Get(startField)); err != nil {
			return errForeignForm
		} else if posted.Get(uidField) != string(subject.Object.GetUID()) {
			return errReplaced
		}
	}
	page := &editorPage{
		Form: form.Edit(root, start, posted), Offer: offer, Address: subject.Address, Path: pathOf(subject.Address), CSRF: v.session.CSRF,
		Editing: true, UID: subject.Object.GetUID(), Start: start.String(), Part: subject.Object.GetLabels()[api.PlacementLabel] != "",
	}
	wanted := page.Read()
	if page.YAML, err = yamlOf(wanted.On(subject.Object)); err != nil {
		page.Problems = append(page.Problems, sentence(err.Error()))
	}
	if v.r.Method == http.MethodPost && !form.Reshapes(posted) && page.Sound() {
		saved, err := v.revise(page, start, wanted)
		if saved {
			return v.goTo(page.Path, strings.Join(append([]string{subject.Name + " has been changed."}, page.Warnings...), " "))
		}
		page.blame(err)
	}
	return v.showEditor(page, "Edit "+subject.Name)
}

// errUnreviewed stops the saving of a change that differs from the one that was shown.
var errUnreviewed = errors.New("the change has not been reviewed")

// revise saves a change only if the user has seen exactly that change, and otherwise puts it on the page.
// The user's edits go on top of whatever someone else has changed meanwhile.
func (v *visit) revise(page *editorPage, start, wanted form.Content) (saved bool, _ error) {
	var before *unstructured.Unstructured
	drafter := func(reviewed string) request.Drafter {
		return func(stored *unstructured.Unstructured) (_ *unstructured.Unstructured, err error) {
			if before = stored; stored == nil || stored.GetUID() != page.UID {
				return nil, fmt.Errorf("%s has been deleted", page.Address)
			}
			now, merged := form.ContentOf(stored), wanted
			if page.Theirs = nil; now.String() != start.String() {
				if merged, err = wanted.Rebased(start, now); err != nil {
					return nil, err
				}
				page.Theirs, page.Overrides = diffOf(start.On(stored), stored), merged.Overrides(start, now)
			}
			if page.Reviewed = fmt.Sprintf("%x", sha256.Sum256([]byte(now.String()+merged.String()))); reviewed != "" && reviewed != page.Reviewed {
				return nil, errUnreviewed
			}
			return merged.On(stored), nil
		}
	}
	ctx := keepWarnings(v.ctx, &page.Warnings)
	if reviewed := v.r.PostForm.Get(reviewedField); reviewed != "" && v.r.PostForm.Get(stepField) == saveStep {
		if _, _, err := request.Revise(ctx, v.client, page.Offer, page.Address, false, drafter(reviewed)); !errors.Is(err, errUnreviewed) {
			return err == nil, err
		}
	}
	after, _, err := request.Revise(ctx, v.client, page.Offer, page.Address, true, drafter(""))
	if err != nil {
		return false, err
	}
	page.Change = diffOf(before, after.Object)
	page.YAML, err = yamlOf(after.Object)
	return false, err
}
