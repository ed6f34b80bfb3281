package main

import (
	"context"
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/troth-platform/troth/test/bench/internal/report"
)

const (
	floorWriteCount = 200
	// shortRest and podRest come between samples. The kubelet takes about a second to notice that a container has ended.
	shortRest = 250 * time.Millisecond
	podRest   = 1500 * time.Millisecond
)

func (b *bench) p() report.Floor { return report.Floor{Name: "P", Value: b.floors[floorPush]} }

func (b *bench) j() report.Floor {
	return report.Floor{Name: "J", Value: b.floors[floorJob] + b.floors[floorPush]}
}

func (b *bench) w() report.Floor {
	return report.Floor{Name: "W", Value: b.floors[floorWrites] + b.floors[floorPush]}
}

func (b *bench) allJobs(count int) report.Floor {
	return report.Floor{Name: fmt.Sprint(count, " Jobs"), Value: b.floors[fmt.Sprint(floorJobs, count)]}
}

// sample times count+1 rounds, and drops the first, which fills caches. A round gives the time at which it ended.
func sample(ctx context.Context, count int, rest time.Duration, round func(i int) (time.Time, error)) (times []time.Duration, _ error) {
	for i := range count + 1 {
		if err := pause(ctx, rest); err != nil {
			return nil, err
		}
		started := time.Now()
		ended, err := round(i)
		if err != nil {
			return nil, err
		}
		times = append(times, ended.Sub(started))
	}
	return times[1:], nil
}

// bareSite is a site with no Destinations, on a quiet platform. The floors share one.
func (t *trial) bareSite(ctx context.Context) (s *site, err error) {
	if s = t.standing; s == nil {
		if s, err = t.newSite(ctx, t.platform, 0); err != nil {
			return nil, err
		}
	}
	_, err = s.quiet(ctx)
	return s, err
}

func pushFloor(ctx context.Context, t *trial) error {
	s, err := t.bareSite(ctx)
	if err != nil {
		return err
	}
	c, err := s.remote.newClone(ctx, fmt.Sprint("floor-", t.size))
	if err != nil {
		return err
	}
	times, err := sample(ctx, t.size, shortRest, func(i int) (time.Time, error) {
		err := writeFile(filepath.Join(c.dir, "file.yaml"), fmt.Appendln(nil, "round:", i))
		if err == nil && i == 0 {
			_, err = c.run(ctx, c.dir, "add", ".")
		}
		if err == nil {
			err = c.commitAndPush(ctx)
		}
		return time.Now(), err
	})
	if err == nil {
		t.floors[floorPush] = t.Time("one commit and push", times...).Value
	}
	return err
}

func writesFloor(ctx context.Context, t *trial) error {
	s, err := t.bareSite(ctx)
	if err != nil {
		return err
	}
	bodies, err := encode(floorWriteCount, func(int) any {
		return corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "floor-"}, Data: map[string]string{"text": strings.Repeat("a", 1000)}}
	})
	if err != nil {
		return err
	}
	times, err := sample(ctx, t.size, shortRest, func(int) (time.Time, error) {
		err := s.post(ctx, s.path("/api/v1", "configmaps"), bodies...)
		return time.Now(), err
	})
	if err == nil {
		t.floors[floorWrites] = t.Time(fmt.Sprint(floorWriteCount, " API writes"), times...).Value
	}
	return err
}

// bareJobs starts Jobs whose one container calls the benchmark.
type bareJobs struct {
	*site
	body    []byte
	callers *tally
	started int
}

func (t *trial) bareJobs(ctx context.Context) (*bareJobs, error) {
	s, err := t.bareSite(ctx)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(s.address, "0"))
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	bodies, err := encode(1, func(int) any {
		job := batchv1.Job{ObjectMeta: metav1.ObjectMeta{GenerateName: "floor-"}}
		job.Spec.Template.Spec = corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{
			{Name: "call", Image: podImage, Command: []string{podProgram, "call", listener.Addr().String()}},
		}}
		return job
	})
	if err != nil {
		return nil, err
	}
	jobs := &bareJobs{site: s, body: bodies[0], callers: newTally("calls from the pods in " + s.id)}
	go func() {
		for i := 0; ; i++ {
			connection, err := listener.Accept()
			if err != nil {
				return
			}
			jobs.callers.add(fmt.Sprint(i), time.Now())
			_ = connection.Close()
		}
	}()
	return jobs, nil
}

// run gives the time at which the last container ran.
func (j *bareJobs) run(ctx context.Context, count int) (time.Time, error) {
	if err := j.post(ctx, j.path("/apis/batch/v1", "jobs"), slices.Repeat([][]byte{j.body}, count)...); err != nil {
		return time.Time{}, err
	}
	j.started += count
	return j.callers.await(ctx, j.started)
}

func jobFloor(ctx context.Context, t *trial) error {
	jobs, err := t.bareJobs(ctx)
	if err != nil {
		return err
	}
	times, err := sample(ctx, t.size, podRest, func(int) (time.Time, error) { return jobs.run(ctx, 1) })
	if err == nil {
		t.floors[floorJob] = t.Time("one Job's container runs", times...).Value
	}
	return err
}

func jobsFloor(ctx context.Context, t *trial) error {
	jobs, err := t.bareJobs(ctx)
	if err != nil {
		return err
	}
	before, err := jobs.serverMetrics(ctx)
	if err != nil {
		return err
	}
	started := time.Now()
	ended, err := jobs.run(ctx, t.size)
	if err != nil {
		return err
	}
	after, err := jobs.quiet(ctx)
	if err != nil {
		return err
	}
	calls := after.Calls().Since(before.Calls())
	t.floors[fmt.Sprint(floorJobs, t.size)] = t.Time("the last Job's container runs", ended.Sub(started)).Value
	t.Add("API writes a Job", calls.Writes()/float64(t.size), report.Count)
	t.SetCalls(calls, t.size)
	return nil
}
