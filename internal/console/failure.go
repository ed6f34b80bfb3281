package console

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"unicode/utf8"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/troth-platform/troth/internal/catalog"
	"github.com/troth-platform/troth/internal/console/form"
	"github.com/troth-platform/troth/internal/console/signin"
	"github.com/troth-platform/troth/internal/request"
)

// failure is an error as a page shows it.
type failure struct {
	Status                int
	Title, Detail, Advice string
	// SignIn, if set, offers to sign in and go on to that path.
	SignIn string
}

func (f *failure) Error() string { return f.Title }

var (
	errNoPage      = &failure{Status: http.StatusNotFound, Title: "There is no such page"}
	errForeignForm = &failure{
		Status: http.StatusForbidden, Title: "That form is out of date",
		Advice: "Nothing was changed. It is from before you signed in or the console started, or from another site.",
	}
)

func (v *visit) failureOf(err error) *failure {
	if known, isKnown := errors.AsType[*failure](err); isKnown {
		return known
	}
	f := &failure{Status: http.StatusBadGateway, Title: "The platform did not answer as it should", Detail: sentence(err.Error()), Advice: "Try again in a moment. If it goes on, troth doctor looks for the cause."}
	switch {
	case errors.Is(err, signin.ErrSignedOut), v.provider != nil && apierrors.IsUnauthorized(err):
		f = &failure{Status: http.StatusUnauthorized, Title: "Sign in to Troth", Advice: "Request what your platform offers, and see where it runs.", SignIn: v.r.URL.RequestURI()}
		if v.r.Method == http.MethodPost {
			f.Title, f.Advice, f.SignIn = "Your sign-in has ended", "Nothing was changed. Sign in again, and then come back to this tab.", "/"
		}
	case apierrors.IsUnauthorized(err):
		f.Title, f.Advice = "The platform does not accept your kubeconfig", "Renew its credentials, and start the console again."
	case apierrors.IsForbidden(err):
		f.Status, f.Title, f.Advice = http.StatusForbidden, "You do not have the right to this", "Kubernetes decides what you may see and do. Check the namespace, or ask your platform team."
	case errors.Is(err, request.ErrNotFound):
		f = &failure{Status: http.StatusNotFound, Title: v.r.PathValue("name") + " does not exist", Advice: "It may have been deleted."}
	case errors.Is(err, catalog.ErrNoOffer):
		f.Status, f.Title, f.Advice = http.StatusNotFound, "There is no such Promise", "The catalog has those that you may use."
	case errors.Is(err, catalog.ErrNoPlatform):
		f.Title, f.Advice = "Troth is not installed on this cluster", ""
	case errors.Is(err, context.DeadlineExceeded):
		f.Status, f.Title = http.StatusGatewayTimeout, "The platform took too long to answer"
	}
	return f
}

type failurePage struct {
	*failure
	// Typed is a form that could not be shown. Posting it to Path shows it again, and saves nothing.
	Typed url.Values
	Path  string
}

func (v *visit) fail(err error) {
	f := v.failureOf(err)
	page := failurePage{failure: f, Path: localPath(v.r.URL.EscapedPath())}
	if posted := v.r.PostForm; f != errReplaced && (posted.Has(stepField) || form.Reshapes(posted)) {
		page.Typed = posted
		page.Typed.Set(stepField, checkStep)
		page.Typed.Set(csrfField, v.session.CSRF)
	}
	if err := v.show(f.Status, "failure", f.Title, page); err != nil {
		http.Error(v.w, f.Title, f.Status)
	}
}

// refused is for an action that would have no effect, or cannot be taken as things stand.
func refused(err error) error {
	if apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) {
		return err
	}
	return &failure{Status: http.StatusConflict, Title: "That was not done", Detail: sentence(err.Error())}
}

// sentence starts an error's text with a capital.
func sentence(text string) string {
	_, first := utf8.DecodeRuneInString(text)
	return strings.ToUpper(text[:first]) + text[first:]
}
