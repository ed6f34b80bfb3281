// Package devloop keeps a platform in step with a Promise's folder while its author works on it.
package devloop

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/troth-platform/troth/internal/caller"
	"github.com/troth-platform/troth/internal/offline"
	"github.com/troth-platform/troth/internal/request"
	"github.com/troth-platform/troth/internal/terminal"
	"github.com/troth-platform/troth/pipelines/container/local/images"
)

// Loop applies one folder. Its platform must run pipelines from Images.
type Loop struct {
	Dir      string
	Platform *caller.Client
	Images   *images.Store
	Screen   terminal.Screen

	mutex sync.Mutex
	// shown is the last line about each subject.
	shown map[request.Address]string
}

// Once applies the folder, and waits until the Promise and its example requests are ready, or one cannot be.
func (l *Loop) Once(ctx context.Context) error {
	source, err := l.read(ctx)
	if err != nil {
		return err
	}
	return l.round(ctx, source, func(subject *request.Subject) bool { return subject.Verdict().Holds() || subject.Halted() })
}

// Watch applies the folder now and after each save, and shows how things stand, until ctx ends.
// A mistake in the files is shown, and leaves the platform as it was.
func (l *Loop) Watch(ctx context.Context) error {
	saves, err := watch(l.Dir)
	if err != nil {
		return err
	}
	defer saves.Close()
	for {
		source, err := l.read(ctx)
		if err == nil {
			err = saves.include(source.folders())
		}
		current, cancel := context.WithCancel(ctx)
		var working sync.WaitGroup
		working.Go(func() {
			if err == nil {
				err = l.round(current, source, func(*request.Subject) bool { return false })
			}
			if err != nil && current.Err() == nil {
				l.say(l.Screen.Paint(terminal.Red, "error: ") + terminal.Text(err.Error()))
			}
		})
		name, ended := saves.next(ctx)
		cancel()
		working.Wait()
		if ctx.Err() != nil {
			return nil
		}
		if ended != nil {
			return ended
		}
		l.say(l.Screen.Paint(terminal.Faint, terminal.Line(name)+" has changed"))
	}
}

// round follows each subject until it is enough, and fails unless all are then ready.
func (l *Loop) round(ctx context.Context, source *source, enough func(*request.Subject) bool) error {
	tasks, err := l.apply(ctx, source, enough)
	if err != nil {
		return err
	}
	failures := make([]error, len(tasks))
	var following sync.WaitGroup
	for i, each := range tasks {
		following.Go(func() {
			last, err := request.Follow(ctx, l.Platform, each.Subject, func(now *request.Subject) bool {
				if each.outdated(now) {
					return false
				}
				l.show(now)
				return enough(now)
			})
			if err != nil || !last.Verdict().Holds() {
				failures[i] = errors.Join(notReady(last), err)
			}
		})
	}
	following.Wait()
	return errors.Join(failures...)
}

func notReady(subject *request.Subject) error {
	return fmt.Errorf("%s is not ready; see %s", subject.Address, subject.Hint("explain"))
}

func (l *Loop) show(subject *request.Subject) {
	verdict, state := subject.Verdict(), l.Screen.Paint(terminal.Yellow, "working")
	if verdict.Reason == request.PendingReason {
		return
	}
	if verdict.Holds() {
		state = l.Screen.Paint(terminal.Green, "ready")
	} else if verdict.Readiness == "False" {
		state = l.Screen.Paint(terminal.Red, "failing")
	}
	line := fmt.Sprintf("%s %s: %s", subject.Ref(), state, terminal.Text(verdict.Message))
	// A quick run can pass unseen, and end as the last one did.
	key := fmt.Sprint(subject.Status.Troth.Workflow.Runs, line)
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.shown == nil {
		l.shown = map[request.Address]string{}
	}
	if l.shown[subject.Address] != key {
		l.shown[subject.Address] = key
		fmt.Fprintln(l.Screen, line)
	}
}

func (l *Loop) say(line string) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	fmt.Fprintln(l.Screen, line)
}

func (l *Loop) warn(problems offline.Problems) {
	for _, problem := range problems {
		l.say(l.Screen.Paint(terminal.Yellow, "warning: ") + terminal.Line(problem.Place()+": "+problem.Text()))
	}
}
