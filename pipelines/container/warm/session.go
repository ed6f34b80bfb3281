package warm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/troth-platform/troth/pipelines/bundle"
	"github.com/troth-platform/troth/pipelines/container/job"
	"github.com/troth-platform/troth/pipelines/runner/wire"
)

// storeTimeout bounds a result from its first byte until it is stored. The pod then sends it again.
const storeTimeout = 2 * time.Minute

// longestDeferral is the most that a result for which there was no room waits until it is asked for again.
const longestDeferral = 10 * time.Second

// session is one connection of a pod. Its token is checked once, as it begins.
type session struct {
	*Executor
	p    *pool
	m    *member
	link *wire.Link
}

// ServeHTTP serves wire.Path. Until this replica leads it answers 503, and the pod dials again.
func (e *Executor) ServeHTTP(reply http.ResponseWriter, request *http.Request) {
	select {
	case <-e.leads:
	default:
		http.Error(reply, "this replica is not the leader", http.StatusServiceUnavailable)
		return
	}
	if request.Header.Get("Upgrade") != wire.Protocol {
		http.Error(reply, "this manager speaks "+wire.Protocol, http.StatusUpgradeRequired)
		return
	}
	pod, account, err := e.Cluster.PodOf(request.Context(), strings.TrimPrefix(request.Header.Get("Authorization"), "Bearer "), Audience)
	if err == nil {
		if _, _, ours := poolOf(pod); !ours {
			err = job.ErrNotARun
		}
	}
	if errors.Is(err, job.ErrNotARun) || apierrors.IsNotFound(err) {
		http.Error(reply, "the token is not that of a warm pod", http.StatusUnauthorized)
		return
	} else if err != nil {
		http.Error(reply, "checking the token: "+err.Error(), http.StatusServiceUnavailable)
		return
	}
	conn, buffered, err := http.NewResponseController(reply).Hijack()
	if err != nil {
		http.Error(reply, err.Error(), http.StatusInternalServerError)
		return
	}
	// If this fails, so does the first read.
	_, _ = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: "+wire.Protocol+"\r\n\r\n")
	s := &session{Executor: e, link: wire.Remote(conn, buffered, wire.MaxReportBytes)}
	defer s.link.Close()
	defer context.AfterFunc(e.leading, s.link.Close)()
	err = s.serve(pod, account)
	log.FromContext(e.leading).V(1).Info("A warm pod's connection has ended", "namespace", pod.Namespace, "pod", pod.Name, "cause", err.Error())
}

func (s *session) serve(pod *corev1.Pod, account string) error {
	var hello wire.Report
	if _, err := s.link.Receive(&hello); err != nil {
		return err
	}
	if len(hello.Held) > wire.MaxHeld {
		return fmt.Errorf("it holds %d runs, and the limit is %d", len(hello.Held), wire.MaxHeld)
	}
	s.begin(pod, account, hello)
	defer s.close()
	for {
		var report wire.Report
		body, err := s.link.Receive(&report)
		if err != nil {
			return err
		}
		finished, err := s.hear(report)
		if finished != nil {
			err = s.receive(finished, body)
		}
		if err != nil {
			return err
		}
	}
}

// begin brings the pod and the manager to agree on what it holds.
func (s *session) begin(pod *corev1.Pod, account string, hello wire.Report) {
	key, c, _ := poolOf(pod)
	s.lock.Lock()
	defer s.lock.Unlock()
	p := s.poolAt(key, c)
	m := p.memberFor(pod)
	if m.hangUp(); m.pod == nil {
		m.pod = pod
	}
	s.p, s.m = p, m
	if first := !m.met && !m.inherited; first && account != p.account {
		s.setBack(p, fmt.Sprintf("admission gives its pod the service account %s in place of %s; use the execution.mode Job", account, p.account))
	} else if first {
		p.setback, p.setbacks, p.respite = "", 0, time.Time{}
	}
	m.link, m.account, m.met, m.inherited, m.absent, m.since = s.link, account, true, false, time.Time{}, time.Now()
	m.free, m.retired = hello.Free, m.retired || hello.Spent

	for _, r := range m.runs {
		if !slices.Contains(hello.Held, r.order.Name) {
			s.lose(r, "", false)
		} else if !r.storing {
			m.send(wire.Order{Resume: r.ref.ID}, nil)
		}
	}
	clear(m.claims)
	for _, name := range hello.Held {
		if _, over := s.ended.Get(name); over {
			m.disclaim(name)
		} else if m.runs[name.ID] == nil {
			m.claims[name] = m.since
		}
	}
	if s.dropStopped(p, m); len(m.claims) > 0 {
		s.match()
	}
	if !m.dismissed.IsZero() && len(hello.Held) == 0 {
		m.send(wire.Order{Quit: true}, nil)
	}
	s.settle(p)
}

// match settles the pod's claims on the runs that this leader knows already.
func (s *session) match() {
	for _, r := range s.runs {
		if _, claimed := s.m.claims[r.order.Name]; !claimed || r.pool != s.p {
			continue
		}
		if r.queued && s.p.resume(r) {
			s.p.queue.remove(r)
		} else {
			s.m.disclaim(r.order.Name)
		}
	}
}

func (s *session) close() {
	s.lock.Lock()
	defer s.lock.Unlock()
	if s.m.link == s.link {
		s.m.hangUp()
		s.settle(s.p)
	}
}

// hear takes in a report. If it brings a result that is wanted, it gives the run.
func (s *session) hear(report wire.Report) (*run, error) {
	s.lock.Lock()
	defer s.lock.Unlock()
	p, m := s.p, s.m
	if m.link != s.link {
		return nil, errors.New("it was given up, or has connected again")
	}
	defer s.settle(p)
	if m.retired = m.retired || report.Spent; report.Free {
		m.free, m.since = true, time.Now()
	}
	outcome := report.Outcome
	if outcome == nil {
		return nil, nil
	}
	r := m.runs[outcome.ID]
	// Its order to drop the run may have been on its way.
	if r == nil || r.storing {
		return nil, nil
	}
	took := min(max(outcome.Took, 1), p.bounds.Timeout)
	if p.runTime == 0 {
		p.runTime = took
	}
	p.runTime += (took - p.runTime) / 4
	if failure := outcome.Failure; failure == nil {
		r.storing, r.finished = true, cmp.Or(r.finished, time.Now())
		delete(p.pausing, r)
		return r, nil
	} else if failure.Step < 0 || failure.Step >= len(r.order.Commands) {
		return nil, errors.New("it speaks of a container that the pipeline does not have")
	}
	s.fail(r, outcome.Failure)
	return nil, nil
}

// receive reads a result, and has it stored while the pod goes on to its next run.
func (s *session) receive(r *run, body io.Reader) error {
	ctx, cancel := context.WithTimeout(s.leading, storeTimeout)
	result, leave, err := s.read(ctx, r, body)
	if errors.Is(err, errNoRoom) {
		cancel()
		r.deferrals++
		time.AfterFunc(backoff(r.deferrals, s.timing.firstRespite, longestDeferral), func() { s.unstored(r) })
		return nil
	} else if err != nil {
		cancel()
		s.unstored(r)
		return fmt.Errorf("reading a result: %w", err)
	}
	go func() {
		defer cancel()
		defer leave()
		if s.Sink.Deliver(ctx, r.ref, result) != nil {
			s.unstored(r)
			return
		}
		s.lock.Lock()
		defer s.lock.Unlock()
		s.end(r, stored)
	}()
	return nil
}

var errNoRoom = errors.New("the manager has no room for the result")

// read waits only briefly for room, since the pod's other reports, which may be other tenants', wait behind it.
func (s *session) read(ctx context.Context, r *run, body io.Reader) (_ *bundle.Bundle, leave func(), _ error) {
	patience := s.timing.turn
	if r.deferrals > 0 {
		// A pod may hold wire.MaxHeld such results.
		patience /= 10
	}
	turn, endTurn := context.WithCancel(ctx)
	defer endTurn()
	waiting := time.AfterFunc(patience, endTurn)
	grow, leave, err := s.Cluster.Admit(turn, r.ref.Owner.Namespace)
	if waiting.Stop(); err != nil {
		return nil, nil, errNoRoom
	}
	// A sender that stalls must not keep its place.
	defer context.AfterFunc(ctx, s.link.Close)()
	var refused error
	result, err := bundle.ReadAdmitted(body, func(size int64) error {
		waiting.Reset(patience)
		defer waiting.Stop()
		if grow(size) != nil {
			refused = errNoRoom
		}
		return refused
	})
	if err = cmp.Or(refused, err); err != nil {
		leave()
		return nil, nil, err
	}
	return result, leave, nil
}

// unstored asks for a result again, or if its pod has gone for the whole run.
func (e *Executor) unstored(r *run) {
	e.lock.Lock()
	defer e.lock.Unlock()
	if r.storing = false; e.runs[r.ref.Owner] != r || e.leading.Err() != nil {
		return
	}
	if r.member != nil {
		r.member.send(wire.Order{Resume: r.ref.ID}, nil)
		return
	}
	// Its pool may have been forgotten with its last pod.
	p := e.poolAt(r.pool.key, r.pool.charter)
	p.serve(r.pool.like, r.pool.contents)
	r.pool = p
	e.redo(r)
}
