package images

import (
	"errors"
	"net/http"
)

var errRedirectedLogin = errors.New("its token server redirects the login to another server")

// loginGuard keeps a login at the token server that the registry named. The library already keeps its header from
// other servers, but an identity token travels in the body, which a redirect sends again.
type loginGuard struct{ next http.RoundTripper }

func (g loginGuard) RoundTrip(request *http.Request) (*http.Response, error) {
	if redirect := request.Response; redirect != nil && request.Method == http.MethodPost {
		if from := redirect.Request.URL; from.Scheme != request.URL.Scheme || from.Host != request.URL.Host {
			if request.Body != nil {
				_ = request.Body.Close()
			}
			return nil, errRedirectedLogin
		}
	}
	return g.next.RoundTrip(request)
}
