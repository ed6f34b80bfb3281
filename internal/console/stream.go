package console

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"html/template"
	"net/http"
	"sync"
	"time"

	"github.com/troth-platform/troth/internal/caller"
	"github.com/troth-platform/troth/internal/request"
)

const (
	// A page is made again on each change to its subject, but at most every minRedraw.
	minRedraw = 250 * time.Millisecond
	// What changes with no sign in the status is read every idleRedraw, or for a running pipeline's log every logRedraw.
	idleRedraw = 15 * time.Second
	logRedraw  = time.Second
	// A browser has a stream only for a tab that is on screen.
	maxStreams, maxStreamsEach = 1000, 32
)

// streams counts those that are open, by user.
type streams struct {
	mu    sync.Mutex
	each  map[string]int
	total int
}

func (s *streams) open(user string) (closed func(), ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.total == maxStreams || s.each[user] == maxStreamsEach {
		return nil, false
	}
	if s.each == nil {
		s.each = map[string]int{}
	}
	s.total++
	s.each[user]++
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.total--
		if s.each[user]--; s.each[user] == 0 {
			delete(s.each, user)
		}
	}, true
}

// stream sends a subject's page as server-sent events. Each reads the subject afresh, so a user who has lost the right gets no more.
// It ends with the user's token, and the browser then comes back with a renewed one.
func (v *visit) stream() error {
	closed, ok := v.streams.open(v.session.User)
	if !ok {
		return &failure{Status: http.StatusTooManyRequests, Title: "Too many pages are open"}
	}
	defer closed()
	var cancel context.CancelFunc
	v.ctx, cancel = context.WithCancel(v.ctx)
	defer cancel()
	if v.provider != nil {
		defer time.AfterFunc(time.Until(v.session.Expiry), cancel).Stop()
	}
	var subject *request.Subject
	err := inTurn(v.redrawTurns, func(v *visit) (err error) {
		subject, _, err = v.find()
		return err
	})(v)
	if uid := v.r.URL.Query().Get("uid"); err == nil && uid != "" && uid != string(subject.Object.GetUID()) {
		err = request.ErrNotFound
	}
	if err == nil {
		err = v.follow(subject)
	}
	if errors.Is(err, request.ErrNotFound) {
		return v.sendGone()
	} else if subject == nil {
		return err
	}
	// The browser learns the cause when it comes back.
	return nil
}

func (v *visit) follow(subject *request.Subject) error {
	changed := make(chan struct{}, 1)
	signal := func() {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
	go func(ctx context.Context, c *caller.Client, first *request.Subject) {
		// The next reading meets the error that ends this.
		defer signal()
		var seen string
		_, _ = request.Follow(ctx, c, first, func(now *request.Subject) bool {
			if version := now.Object.GetResourceVersion(); version != seen {
				seen = version
				signal()
			}
			return false
		})
	}(v.ctx, v.client, subject)

	var shown template.HTML
	var may rights
	var asked time.Time
	redraw := inTurn(v.redrawTurns, func(v *visit) (err error) {
		if subject, err = subject.Refresh(v.ctx, v.client); err != nil {
			return err
		}
		if time.Since(asked) >= idleRedraw || !may.cover(subject) {
			may, asked = v.rightsOn(subject), time.Now()
		}
		page, err := v.look(subject, may)
		if err == nil {
			shown, err = render("live", page)
		}
		return err
	})
	for {
		interval := idleRedraw
		if v.r.URL.Query().Get("tab") == logsTab && subject.Current() != nil && !subject.Halted() {
			interval = logRedraw
		}
		select {
		case <-v.ctx.Done():
			return nil
		case <-changed:
		case <-time.After(interval):
		}
		before := shown
		if err := redraw(v); err != nil {
			return err
		}
		event, data := "page", shown
		if shown == before {
			// It keeps a proxy from closing the stream.
			event, data = "same", ""
		}
		if err := v.send(event, data); err != nil {
			return err
		}
		time.Sleep(minRedraw)
	}
}

func (v *visit) sendGone() error {
	page, err := render("gone", v.r.PathValue("name"))
	if err == nil {
		_ = v.send("gone", page) // The browser has gone too.
	}
	return err
}

// send writes the data as a JSON string, so that no line of a log can end the event.
func (v *visit) send(event string, data template.HTML) error {
	v.w.Header().Set("Content-Type", "text/event-stream")
	v.w.Header().Set("X-Accel-Buffering", "no")
	control := http.NewResponseController(v.w)
	if err := control.SetWriteDeadline(time.Now().Add(pageTimeout)); err != nil {
		return err
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(data); err != nil {
		return err
	}
	if _, err := fmt.Fprintf(v.w, "retry: 1000\nevent: %s\ndata: %s\n", event, &text); err != nil {
		return err
	}
	return cmp.Or(control.Flush(), control.SetWriteDeadline(time.Time{}))
}
