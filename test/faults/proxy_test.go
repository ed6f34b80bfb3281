package faults

import (
	"bytes"
	"context"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	"k8s.io/client-go/rest"

	"github.com/troth-platform/troth/test/scene"
)

// exchange is one call that a program waits for.
type exchange struct {
	call
	// perform has the real server answer.
	perform http.HandlerFunc
	// kill ends the caller, and rival writes ahead of it.
	kill, rival func()
}

// serve passes a call on, and does to it what the traps say. A call that the server has got runs
// to its end even if the caller dies, so that what it changed is recorded.
func (t *traps) serve(w http.ResponseWriter, r *http.Request, e exchange) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	var pause time.Duration
	if before, sprung := t.spring(e.call, refuse, delay, cut, race); sprung {
		switch before.kind.effect {
		case refuse:
			http.Error(w, "injected fault", http.StatusInternalServerError)
			return
		case cut:
			panic(http.ErrAbortHandler)
		case race:
			e.rival()
		default:
			pause = before.length / 2
		}
	}
	if time.Sleep(pause); r.Context().Err() != nil {
		return
	}
	reply, detached := httptest.NewRecorder(), r.WithContext(context.WithoutCancel(r.Context()))
	detached.Body = io.NopCloser(bytes.NewReader(body))
	e.perform(reply, detached)
	if e.write {
		t.journal.note("%s: %d", e.what, reply.Code)
	}
	if e.write && reply.Code < http.StatusMultipleChoices {
		t.wrote(1)
		if after, sprung := t.spring(e.call, loseReply, kill); sprung {
			if after.kind.effect == kill {
				e.kill()
			}
			panic(http.ErrAbortHandler)
		}
	}
	time.Sleep(pause)
	maps.Copy(w.Header(), reply.Header())
	w.WriteHeader(reply.Code)
	_, _ = reply.Body.WriteTo(w)
}

// laggard is a watch's stream, whose events the traps may hold back.
type laggard struct {
	http.ResponseWriter
	traps *traps
	call  call
}

func (l laggard) Write(event []byte) (int, error) {
	if held, sprung := l.traps.spring(l.call, lag); sprung {
		time.Sleep(time.Until(held.until))
	}
	return l.ResponseWriter.Write(event)
}

func (l laggard) Unwrap() http.ResponseWriter { return l.ResponseWriter }

// apiLink is one program's way to an API server.
type apiLink struct {
	actor actor
	link  link
	// identity is the program's, and has a token.
	identity *rest.Config
	kill     func()
	// around, if set, wraps each write.
	around func(r *http.Request, perform func())
}

// proxy serves a link until the calling Ginkgo node ends, and gives a kubeconfig file that leads through it.
func (t *traps) proxy(l apiLink) (kubeconfig string) {
	GinkgoHelper()
	quiet := log.New(io.Discard, "", 0)
	upstream := httputil.NewSingleHostReverseProxy(must(url.Parse(l.identity.Host)))
	upstream.Transport, upstream.ErrorLog, upstream.FlushInterval = must(rest.TransportFor(rest.AnonymousClientConfig(l.identity))), quiet, -1
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c := call{actor: l.actor, link: l.link, resource: path.Base(r.URL.Path), what: fmt.Sprintf("%s to %s: %s %s", l.actor, l.link, r.Method, r.URL.Path)}
		if r.URL.Query().Has("watch") {
			upstream.ServeHTTP(laggard{w, t, c}, r)
			return
		}
		c.write = changesState(r)
		t.serve(w, r, exchange{call: c, kill: l.kill, perform: func(w http.ResponseWriter, r *http.Request) {
			if c.write && l.around != nil {
				l.around(r, func() { upstream.ServeHTTP(w, r) })
			} else {
				upstream.ServeHTTP(w, r)
			}
		}})
	}))
	server.EnableHTTP2, server.Config.ErrorLog = true, quiet
	server.StartTLS()
	DeferCleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})

	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	return scene.Kubeconfig(&rest.Config{Host: server.URL, BearerToken: l.identity.BearerToken, TLSClientConfig: rest.TLSClientConfig{CAData: authority}})
}

// changesState leaves out the writes on which nothing depends, so that no fault is spent on them.
func changesState(r *http.Request) bool {
	for _, resource := range []string{"/events", "/leases", "/tokenreviews", "accessreviews"} {
		if strings.Contains(r.URL.Path, resource) {
			return false
		}
	}
	return r.Method != http.MethodGet && !r.URL.Query().Has("dryRun")
}
