package console

import (
	"cmp"
	"net/http"
	"strconv"

	"k8s.io/apimachinery/pkg/types"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/internal/request"
	"github.com/troth-platform/troth/internal/trace"
)

// rights say which buttons to offer. The API server decides again when one is pressed.
type rights struct {
	change, remove, approve bool
	// awaited is true if approve was asked about.
	awaited bool
}

func awaitsApproval(subject *request.Subject) bool {
	approval := subject.Status.Troth.Approval
	return approval != nil && approval.Approver == ""
}

// cover reports whether these rights were asked for all that the subject now allows.
func (r rights) cover(subject *request.Subject) bool { return r.awaited || !awaitsApproval(subject) }

// rightsOn takes a right that cannot be learnt for one that is missing.
func (v *visit) rightsOn(subject *request.Subject) (may rights) {
	if may.awaited = awaitsApproval(subject); subject.IsPromise() {
		return may
	}
	may.change, _ = request.May(v.ctx, v.client, subject.Address, "patch")
	may.remove, _ = request.May(v.ctx, v.client, subject.Address, "delete")
	if may.awaited {
		may.approve, _ = request.MayApprove(v.ctx, v.client, subject)
	}
	return may
}

// action is a button on a request's page. Name ends its path.
type action struct {
	Name, Label string
	// Asks is true if it leads to a page of its own first.
	Asks  bool
	Style string
}

const (
	approveAction = "approve"
	deleteAction  = "delete"
)

var steering = map[string]request.Action{"rerun": request.Rerun, "pause": request.Pause, "resume": request.Resume}

func actionsOn(subject *request.Subject, may rights) (actions []action) {
	offer := func(possible bool, one action) {
		if possible {
			actions = append(actions, one)
		}
	}
	steers := func(name string) bool {
		order, err := request.Decide(subject, steering[name])
		return may.change && err == nil && order.Label != ""
	}
	offer(may.approve && awaitsApproval(subject), action{approveAction, "Approve", true, "primary"})
	offer(may.change && !subject.Deleting(), action{"edit", "Edit", true, ""})
	offer(steers("rerun"), action{"rerun", "Run again", false, ""})
	offer(steers("pause") && !subject.Deleting(), action{"pause", "Pause", false, ""})
	offer(steers("resume"), action{"resume", "Resume", false, ""})
	offer(may.remove && !subject.Deleting(), action{deleteAction, "Delete", true, "danger"})
	return actions
}

// confirmPage does not update itself, so an approval is of what was read.
type confirmPage struct {
	request.Summary
	Action, Path, CSRF string
	UID                types.UID
	Generation         int64
	YAML               string
	Notes              []string
	// Unprotect is the command that lets a protected request be deleted.
	Unprotect string
}

func (v *visit) confirm() error {
	name := v.r.PathValue("action")
	if name != approveAction && name != deleteAction {
		return errNoPage
	}
	subject, offer, err := v.find()
	if err != nil {
		return err
	}
	page := confirmPage{
		Summary: subject.Summary(), Action: name, Path: pathOf(subject.Address), CSRF: v.session.CSRF,
		UID: subject.Object.GetUID(), Generation: subject.Object.GetGeneration(), Notes: trace.Notes(subject),
	}
	if name == deleteAction && api.IsProtected(subject.Object.GetAnnotations()) {
		page.Unprotect = subject.InNamespace("kubectl", "annotate", offer.Qualified(), subject.Name, api.ProtectedAnnotation+"-")
	}
	if page.YAML, err = yamlOf(subject.Object); err != nil {
		return err
	}
	return v.show(http.StatusOK, "confirm", sentence(name)+" "+subject.Name, page)
}

var errReplaced = &failure{Status: http.StatusConflict, Title: "It has been replaced", Advice: "Nothing was changed. The request on that page was deleted, and another now has its name."}

func (v *visit) act() error {
	name := v.r.PathValue("action")
	steer, steers := steering[name]
	if !steers && name != approveAction && name != deleteAction {
		return errNoPage
	}
	subject, _, err := v.find()
	if err != nil {
		return err
	}
	if v.r.PostForm.Get(uidField) != string(subject.Object.GetUID()) {
		return errReplaced
	}
	var outcome string
	switch name {
	case approveAction:
		// One that cannot be read matches no request.
		generation, _ := strconv.ParseInt(v.r.PostForm.Get(":generation"), 10, 64)
		outcome, err = request.Approve(v.ctx, v.client, subject, cmp.Or(generation, -1))
	case deleteAction:
		err = request.Delete(v.ctx, v.client, subject)
	default:
		_, outcome, err = request.Steer(v.ctx, v.client, subject, steer)
	}
	if err != nil {
		return refused(err)
	}
	if name == deleteAction || subject.Deleting() {
		// Its page says how far that has come.
		return v.goTo(pathOf(subject.Address)+"?deleted", "")
	}
	return v.goTo(pathOf(subject.Address), subject.Name+" "+outcome+".")
}
