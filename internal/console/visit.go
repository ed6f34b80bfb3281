package console

import (
	"context"
	"crypto/subtle"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"

	"github.com/troth-platform/troth/internal/caller"
	"github.com/troth-platform/troth/internal/catalog"
	"github.com/troth-platform/troth/internal/console/signin"
	"github.com/troth-platform/troth/lib/names"
)

const (
	csrfField       = ":csrf"
	namespaceCookie = "troth-namespace-"
	noticeCookie    = "troth-notice"
	maxNoticeBytes  = 1000
)

// visit is one request from a browser.
type visit struct {
	*server
	w   http.ResponseWriter
	r   *http.Request
	ctx context.Context
	// session has only a CSRF token on a console with no sign-in.
	session signin.Session
	client  *caller.Client
	// namespace is the one that the user works in.
	namespace string
	endTurn   func()
}

// anonymous serves a page that needs no session.
func (s *server) anonymous(show func(*visit) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		v := &visit{server: s, w: w, r: r, ctx: r.Context(), namespace: s.Namespace, endTurn: func() {}}
		if err := show(v); err != nil && r.Context().Err() == nil {
			v.fail(err)
		}
	})
}

// visited serves a page with its user's rights.
func (s *server) visited(show func(*visit) error) http.Handler {
	return s.anonymous(func(v *visit) (err error) {
		// It is read first, so that a refusal can hand it back.
		if err := v.readPost(); err != nil {
			return err
		}
		if v.session.CSRF = s.csrf; s.provider != nil {
			if v.session, err = s.provider.Session(v.w, v.r); err != nil {
				return err
			}
		}
		if v.r.Method == http.MethodPost && subtle.ConstantTimeCompare([]byte(v.r.PostForm.Get(csrfField)), []byte(v.session.CSRF)) != 1 {
			return errForeignForm
		}
		if err := v.chooseNamespace(); err != nil {
			return err
		}
		if v.client, err = s.clientOf(v.session.IDToken); err != nil {
			return err
		}
		return show(v)
	})
}

// inTurn bounds a page's time, and how many are made at once.
func inTurn(turns *semaphore.Weighted, show func(*visit) error) func(*visit) error {
	return func(v *visit) error {
		timed := *v
		var cancel context.CancelFunc
		timed.ctx, cancel = context.WithTimeout(v.ctx, pageTimeout)
		defer cancel()
		if err := turns.Acquire(timed.ctx, 1); err != nil {
			return err
		}
		timed.endTurn = sync.OnceFunc(func() { turns.Release(1) })
		defer timed.endTurn()
		return show(&timed)
	}
}

func (v *visit) readPost() error {
	if v.r.Method != http.MethodPost {
		return nil
	}
	_ = http.NewResponseController(v.w).SetReadDeadline(time.Now().Add(pageTimeout)) // Without it a slow post only holds its own connection.
	if err := v.r.ParseForm(); err != nil {
		return &failure{Status: http.StatusBadRequest, Title: "The form cannot be read", Detail: err.Error(), Advice: "A form may have 8 MiB in 10,000 values. Send a larger request with kubectl."}
	}
	_ = http.NewResponseController(v.w).SetReadDeadline(time.Time{})
	return nil
}

// chooseNamespace remembers the last that a page was asked for with.
func (v *visit) chooseNamespace() error {
	// The ports of a host share their cookies, and a console that is started for another namespace should show that.
	cookie := namespaceCookie + names.ID(v.r.Host, v.Namespace)
	if kept, err := v.r.Cookie(cookie); err == nil && isNamespace(kept.Value) {
		v.namespace = kept.Value
	}
	chosen := strings.TrimSpace(v.r.URL.Query().Get("namespace"))
	if chosen == "" {
		return nil
	}
	if !isNamespace(chosen) {
		return &failure{Status: http.StatusBadRequest, Title: "That cannot be a namespace", Detail: chosen, Advice: "Use at most 63 lower-case letters, digits and dashes."}
	}
	v.namespace = chosen
	v.setCookie(cookie, chosen, 30*24*time.Hour)
	return nil
}

func isNamespace(name string) bool { return len(validation.IsDNS1123Label(name)) == 0 }

func (v *visit) setCookie(name, value string, life time.Duration) {
	http.SetCookie(v.w, &http.Cookie{ //nolint:gosec // None is a credential, and a laptop's console has no TLS.
		Name: name, Value: value, Path: "/", MaxAge: int(life.Seconds()), HttpOnly: true, SameSite: http.SameSiteLaxMode,
	})
}

// clientOf takes no token on a console with no sign-in.
func (s *server) clientOf(token string) (*caller.Client, error) {
	if known, found := s.clients.Get(token); found {
		return known.(*caller.Client), nil
	}
	config := rest.CopyConfig(s.Config)
	if s.provider != nil {
		config = rest.AnonymousClientConfig(config)
		config.BearerToken = token
	}
	config.QPS, config.WarningHandler, config.WarningHandlerWithContext = -1, nil, warningKeeper{}
	connected, err := caller.Connect(config)
	if err != nil {
		return nil, err
	}
	connected.LocalDir = s.LocalDir
	s.clients.Add(token, connected, clientLife)
	return connected, nil
}

// offers reads the catalog as the user sees it from a namespace.
func (v *visit) offers(namespace string) *catalog.Source {
	return &catalog.Source{Client: v.client, Namespace: namespace}
}

// goTo ends a post. The next page shows the notice once.
func (v *visit) goTo(path, notice string) error {
	if notice != "" {
		v.setCookie(noticeCookie, url.QueryEscape(strings.ToValidUTF8(notice[:min(len(notice), maxNoticeBytes)], "")), time.Minute)
	}
	http.Redirect(v.w, v.r, path, http.StatusSeeOther)
	return nil
}

func (v *visit) takeNotice() string {
	kept, err := v.r.Cookie(noticeCookie)
	if err != nil {
		return ""
	}
	v.setCookie(noticeCookie, "", -time.Second)
	notice, _ := url.QueryUnescape(kept.Value) // A mangled one is dropped.
	return notice
}
