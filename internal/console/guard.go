package console

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/troth-platform/troth/internal/console/signin"
)

// HealthPath answers any host, since a kubelet asks by the pod's address.
const HealthPath = "/readyz"

var safetyHeaders = map[string]string{
	"Content-Security-Policy":      "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
	"X-Content-Type-Options":       "nosniff",
	"Referrer-Policy":              "same-origin",
	"Cross-Origin-Opener-Policy":   "same-origin",
	"Cross-Origin-Resource-Policy": "same-origin",
	"Cache-Control":                "no-store",
}

// guard refuses what another site could make a browser send.
func (s *server) guard(next http.Handler) http.Handler {
	next = http.NewCrossOriginProtection().Handler(http.MaxBytesHandler(next, maxPostBytes))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range safetyHeaders {
			w.Header().Set(name, value)
		}
		switch {
		case r.URL.Path == HealthPath:
			fmt.Fprintln(w, "ok")
		// Another site's name may have been pointed at this address.
		case s.provider == nil && !signin.IsLoopback((&url.URL{Host: r.Host}).Hostname()):
			http.Error(w, "This console answers only to localhost and loopback addresses.", http.StatusMisdirectedRequest)
		case s.provider != nil && !sameHost(r.Host, s.provider.Host):
			http.Error(w, "This console answers only at "+s.SignIn.URL+". A proxy must pass the Host header on.", http.StatusMisdirectedRequest)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func sameHost(a, b string) bool {
	return strings.EqualFold(strings.TrimSuffix(a, ":443"), strings.TrimSuffix(b, ":443"))
}

// localPath gives a path of the console's, since a link may name any page as the one to come back to.
func localPath(next string) string {
	const maxLength = 1024
	if _, err := url.ParseRequestURI(next); err != nil || len(next) > maxLength || !strings.HasPrefix(next, "/") || strings.HasPrefix(next, "//") || strings.Contains(next, `\`) {
		return "/"
	}
	return next
}
