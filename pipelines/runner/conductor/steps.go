package conductor

import (
	"context"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/troth-platform/troth/pipelines/runner/wire"
)

// answerLimit is how long a step may take to stop its command, or to clean up.
const answerLimit = time.Minute

// steps are the author's containers.
type steps struct {
	links   []*wire.Link
	answers []chan wire.Done
	// alive ends when one of them does.
	alive context.Context
	// logged is the size of the longest log.
	logged int64
}

// awaitSteps removes the socket before it returns, so that no run can dial it.
func awaitSteps(ctx context.Context, socket string, count int) (*steps, error) {
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
	if err := os.Chmod(socket, 0o666); err != nil {
		return nil, err
	}
	alive, died := context.WithCancel(ctx)
	s := &steps{links: make([]*wire.Link, count), answers: make([]chan wire.Done, count), alive: alive}
	for range count {
		if err := s.accept(listener, died); err != nil {
			died()
			return nil, fmt.Errorf("waiting for the pipeline's containers: %w", err)
		}
	}
	context.AfterFunc(ctx, died)
	return s, nil
}

func (s *steps) accept(listener net.Listener, died func()) error {
	conn, err := listener.Accept()
	if err != nil {
		return err
	}
	link := wire.Local(conn, wire.MaxReportBytes)
	arriving := wire.Each[wire.Done](link)
	hello, open := <-arriving
	if !open || hello.Step < 0 || hello.Step >= len(s.links) || s.links[hello.Step] != nil {
		return fmt.Errorf("container %d has ended, or is not expected", hello.Step+1)
	}
	answers := make(chan wire.Done, 1)
	s.links[hello.Step], s.answers[hello.Step] = link, answers
	go func() {
		for done := range arriving {
			answers <- done
		}
		died()
	}()
	return nil
}

// ask gives a step a task and waits for it to be done. It stops a command once ctx ends.
func (s *steps) ask(ctx context.Context, index int, task wire.Task) (_ wire.Done, stopped bool, _ error) {
	s.links[index].Send(task, nil)
	var overdue <-chan time.Time
	if task.Clean {
		overdue = time.After(answerLimit)
	}
	for unwanted := ctx.Done(); ; {
		select {
		case done := <-s.answers[index]:
			s.logged = max(s.logged, done.Logged)
			return done, stopped, nil
		case <-unwanted:
			s.links[index].Send(wire.Task{Stop: true}, nil)
			unwanted, stopped, overdue = nil, true, time.After(answerLimit)
		case <-overdue:
			return wire.Done{}, false, fmt.Errorf("container %d does not answer", index+1)
		case <-s.alive.Done():
			return wire.Done{}, false, s.alive.Err()
		}
	}
}

func (s *steps) close() {
	for _, link := range s.links {
		link.Close()
	}
}
