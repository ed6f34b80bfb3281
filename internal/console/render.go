package console

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"html/template"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/troth-platform/troth/internal/catalog"
	"github.com/troth-platform/troth/internal/outline"
	"github.com/troth-platform/troth/internal/request"
	"github.com/troth-platform/troth/internal/trace"
)

//go:embed assets templates
var embedded embed.FS

// assetVersion is in each asset's address, so that a browser may keep it for good.
var assetVersion = sync.OnceValue(func() string {
	sum := sha256.New()
	names, _ := fs.Glob(embedded, "assets/*") // The pattern is valid, and the files are embedded.
	for _, name := range names {
		content, _ := embedded.ReadFile(name)
		sum.Write(content)
	}
	return fmt.Sprintf("%.6x", sum.Sum(nil))
})

func assetHandler() http.Handler {
	files := http.FileServerFS(embedded)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.RawQuery == assetVersion() {
			w.Header().Set("Cache-Control", "max-age=31536000, immutable")
		}
		files.ServeHTTP(w, r)
	})
}

// templates are parsed on first use, which spares every other command.
var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"asset":       func(name string) string { return "/assets/" + name + "?" + assetVersion() },
		"age":         func(since time.Time) string { return outline.Age(since, time.Now()) },
		"stateOf":     outline.StateOf,
		"gist":        trace.Gist,
		"word":        catalog.Word,
		"join":        strings.Join,
		"requestPath": summaryPath,
		"sentence":    sentence,
		"words":       spaced,
		"isLong":      func(text string) bool { return len(text) > 300 },
	}).ParseFS(embedded, "templates/*.html"))
})

var wordStart = regexp.MustCompile(`[a-z][A-Z]`)

// spaced makes "Pipeline failed" of a reason such as PipelineFailed.
func spaced(reason string) string {
	return wordStart.ReplaceAllStringFunc(reason, func(pair string) string { return pair[:1] + " " + strings.ToLower(pair[1:]) })
}

// frame is what every page has around it.
type frame struct {
	Title string
	// Section is the link of the navigation that leads here, and is empty for a visitor who is not signed in.
	Section         string
	Namespace, User string
	Theme, Notice   string
	Body            template.HTML
}

func render(name string, data any) (template.HTML, error) {
	var text strings.Builder
	err := templates().ExecuteTemplate(&text, name, data)
	return template.HTML(text.String()), err //nolint:gosec // The template has escaped it.
}

// show sends nothing unless the whole page could be made.
func (v *visit) show(status int, name, title string, data any) (err error) {
	around := frame{Title: title, Namespace: v.namespace, User: v.session.User, Notice: v.takeNotice()}
	if v.session.CSRF != "" {
		first, _, _ := strings.Cut(strings.TrimPrefix(v.r.URL.Path, "/"), "/")
		if around.Section = "/"; slices.Contains([]string{"requests", "promises", "workers", "stores"}, first) {
			around.Section += first
		}
	}
	if chosen, err := v.r.Cookie("troth-theme"); err == nil && (chosen.Value == "light" || chosen.Value == "dark") {
		around.Theme = chosen.Value
	}
	if around.Body, err = render(name, data); err != nil {
		return err
	}
	page, err := render("frame", around)
	if err != nil {
		return err
	}
	// A browser that reads slowly must not keep others waiting.
	v.endTurn()
	_ = http.NewResponseController(v.w).SetWriteDeadline(time.Now().Add(pageTimeout)) // Without it such a browser only holds its own connection.
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(status)
	_, _ = io.WriteString(v.w, string(page)) // A browser that has gone needs no error page.
	return nil
}

func pathOf(address request.Address) string {
	if address.IsPromise() {
		return "/promises/" + url.PathEscape(address.Name)
	}
	return "/requests/" + url.PathEscape(address.Word) + "/" + url.PathEscape(address.Namespace) + "/" + url.PathEscape(address.Name)
}

func summaryPath(summary request.Summary) string {
	word, _, _ := strings.Cut(summary.Ref, "/")
	return pathOf(request.Address{Word: word, ObjectKey: client.ObjectKey{Namespace: summary.Namespace, Name: summary.Name}})
}
