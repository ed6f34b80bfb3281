// Package step is the first process of each of the author's containers in a warm pod. For each run it starts the container's
// command afresh, ends whatever that leaves running, and puts the folders back. It has no way to reach the manager.
package step

import (
	"context"
	"io"
	"net"
	"os"
	"time"

	"github.com/troth-platform/troth/pipelines/runner/wire"
)

// The conductor's container starts first, so these matter only if it is slow.
const (
	firstDial = 2 * time.Millisecond
	lastDial  = 500 * time.Millisecond
)

// Step describes a container.
type Step struct {
	// Index is its place in the pipeline.
	Index  int
	Socket string
	// Scratch are the folders to empty after each run, and Image those to put back as they are now.
	Scratch, Image []string
	// MessageFile is where a command may write its termination message.
	MessageFile    string
	Stdout, Stderr io.Writer
}

// Serve does what the conductor says, until that or ctx ends. It must be its process's only job, since it ends every child.
func (s Step) Serve(ctx context.Context) error {
	if err := adoptOrphans(); err != nil {
		return err
	}
	folders, err := s.folders()
	if err != nil {
		return err
	}
	link := s.dial(ctx)
	if link == nil {
		return nil
	}
	defer link.Close()
	link.Send(wire.Done{Step: s.Index}, nil)
	tasks, out, own := wire.Each[wire.Task](link), &output{stdout: s.Stdout, stderr: s.Stderr}, readEnvironment(os.Environ())
	for {
		var task wire.Task
		var open bool
		select {
		case <-ctx.Done():
		case task, open = <-tasks:
		}
		switch {
		case !open:
			return nil
		case task.Clean:
			link.Send(folders.clean(), nil)
		case task.Command != nil:
			argv, env := own.resolve(task.Command)
			if err := folders.prepare(env["HOME"]); err != nil {
				return err
			}
			out.begin(task.LogPrefix)
			code, err := execute(ctx, argv, env, out, tasks)
			// A command that ends with its pod did not fail.
			if err != nil || ctx.Err() != nil {
				return err
			}
			link.Send(s.done(code, out), nil)
		}
	}
}

// dial gives nil if ctx ends first.
func (s Step) dial(ctx context.Context) *wire.Link {
	for wait := firstDial; ; wait = min(2*wait, lastDial) {
		if conn, err := net.Dial("unix", s.Socket); err == nil {
			return wire.Local(conn, wire.MaxOrderBytes)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(wait):
		}
	}
}

// done prefers the termination message to the log, as the kubelet does.
func (s Step) done(code int, out *output) wire.Done {
	var message []byte
	if file, err := os.Open(s.MessageFile); err == nil {
		message, _ = io.ReadAll(io.LimitReader(file, tailBytes))
		_ = file.Close()
	}
	tail, logged := out.end(code)
	if len(message) > 0 {
		tail, _ = string(message), os.Truncate(s.MessageFile, 0)
	}
	return wire.Done{Code: code, Log: tail, Logged: logged}
}
