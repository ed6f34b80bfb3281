//go:build unix

package store_test

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/troth-platform/troth/lib/store"
	"github.com/troth-platform/troth/lib/store/bucket"
	"github.com/troth-platform/troth/lib/store/git"
	"github.com/troth-platform/troth/test/storeserver"
)

// shape is a store of placements, each with one file and an index, spread over Destinations.
type shape struct {
	kind                string
	files, destinations int
}

func shapes(b *testing.B, run func(*testing.B, *fleet), all ...shape) {
	for _, s := range all {
		b.Run(fmt.Sprintf("%s/files=%d/destinations=%d", s.kind, s.files, s.destinations), func(b *testing.B) { run(b, newFleet(b, s)) })
	}
}

// fleet is a store that holds its shape.
type fleet struct {
	shape
	server interface {
		Traffic() storeserver.Traffic
		Intercept(storeserver.Interceptor)
	}
	git  *storeserver.Git
	open func() client
	// versions and revisions are what a manager keeps of each placement.
	versions  []int
	revisions []string
}

func newFleet(b *testing.B, s shape) *fleet {
	f := &fleet{shape: s, versions: make([]int, s.files/2), revisions: make([]string, s.files/2)}
	must := func(opened client, err error) client {
		Expect(err).NotTo(HaveOccurred())
		return opened
	}
	if s.kind == "bucket" {
		server := storeserver.StartBucket(storeserver.Within(b))
		f.server, f.open = server, func() client { return must(bucket.Open(server.Spec, server.Secret)) }
	} else {
		f.git = storeserver.StartGit(storeserver.Within(b))
		f.server, f.open = f.git, func() client { return must(git.Open(f.git.Spec, f.git.Secret)) }
	}
	m := f.manage(f.open(), time.Hour)
	defer m.stop()
	m.put(0, len(f.versions))
	if f.git != nil {
		f.git.Run("gc", "--quiet")
	}
	return f
}

func (f *fleet) change(i int) store.Change {
	change := placement(i%f.destinations, i, f.versions[i])
	change.Revision = f.revisions[i]
	return change
}

// manager drives a Writer.
type manager struct {
	*fleet
	writer  *store.Writer
	told    chan string
	changed int
	stop    func()
}

func (f *fleet) manage(backend store.Backend, poll time.Duration) *manager {
	m := &manager{fleet: f, told: make(chan string, len(f.versions))}
	m.writer = store.NewWriter(backend, store.Options{PollInterval: poll, OnOutcome: func(owner string) { m.told <- owner }})
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { m.writer.Run(ctx) })
	m.stop = func() {
		cancel()
		running.Wait()
	}
	return m
}

// put hands in count placements, and waits until they are written.
func (m *manager) put(first, count int) {
	ask := func(i int) store.Outcome {
		return m.writer.Put(fmt.Sprint(i), fmt.Sprint(m.versions[i]), func() (store.Change, error) { return m.change(i), nil })
	}
	for i := range count {
		ask((first + i) % len(m.versions))
	}
	for range count {
		var i int
		Expect(fmt.Sscan(<-m.told, &i)).To(Equal(1))
		outcome := ask(i)
		Expect(outcome.Err).NotTo(HaveOccurred())
		if m.revisions[i] = outcome.Revision; outcome.Changed {
			m.changed++
		}
	}
}

func (m *manager) update(first, count int) {
	for i := range count {
		m.versions[(first+i)%len(m.versions)]++
	}
	m.put(first, count)
}

func (f *fleet) restarted(b *testing.B) *manager {
	m := f.manage(f.open(), time.Hour)
	b.Cleanup(m.stop)
	m.put(0, len(f.versions))
	return m
}

func cpu(who int) time.Duration {
	var usage syscall.Rusage
	Expect(syscall.Getrusage(who, &usage)).To(Succeed())
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// measure runs the loop. The CPU time of this process includes the HTTPS server, and git-ms is that of Git's own programs.
func (f *fleet) measure(b *testing.B, op func(n int)) {
	runtime.GC()
	f.server.Traffic()
	own, children, n := cpu(syscall.RUSAGE_SELF), cpu(syscall.RUSAGE_CHILDREN), 0
	for ; b.Loop(); n++ {
		op(n)
	}
	traffic, ops := f.server.Traffic(), float64(n)
	b.ReportMetric((cpu(syscall.RUSAGE_SELF)-own).Seconds()*1000/ops, "cpu-ms/op")
	if f.git != nil {
		b.ReportMetric((cpu(syscall.RUSAGE_CHILDREN)-children).Seconds()*1000/ops, "git-ms/op")
	}
	b.ReportMetric(float64(traffic.Requests)/ops, "calls/op")
	b.ReportMetric(float64(traffic.Bytes)/1024/ops, "KiB/op")
}

// heap is the memory in use, in MiB.
func heap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // Pools are emptied in two steps.
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc) / (1 << 20)
}

var large = []shape{{"git", 20_000, 500}, {"bucket", 2_000, 50}}

func BenchmarkOneChange(b *testing.B) {
	shapes(b, func(b *testing.B, f *fleet) {
		m := f.restarted(b)
		f.measure(b, func(n int) { m.update(n, 1) })
	}, shape{"git", 100, 50}, shape{"git", 10_000, 500}, shape{"git", 50_000, 500}, shape{"git", 20_000, 1}, shape{"bucket", 100, 50}, shape{"bucket", 2_000, 50})
}

func BenchmarkBatchOf200(b *testing.B) {
	shapes(b, func(b *testing.B, f *fleet) {
		m := f.restarted(b)
		f.measure(b, func(n int) { m.update(200*n, 200) })
	}, large...)
}

// BenchmarkRestart hands every placement, unchanged, to a new Writer. It also gives the memory which that then holds.
func BenchmarkRestart(b *testing.B) {
	shapes(b, func(b *testing.B, f *fleet) {
		var m *manager
		before := heap()
		f.measure(b, func(int) {
			m = f.manage(f.open(), time.Hour)
			defer m.stop()
			m.put(0, len(f.versions))
			Expect(m.changed).To(BeZero())
		})
		b.ReportMetric(heap()-before, "held-MiB")
		runtime.KeepAlive(m)
	}, large...)
}

// paced lets a Writer begin a poll only when it is told to.
type paced struct {
	store.Backend
	on   atomic.Bool
	turn chan struct{}
}

func (p *paced) Check(ctx context.Context) error {
	if p.on.Load() {
		select {
		case <-p.turn:
		case <-ctx.Done():
		}
	}
	return p.Backend.Check(ctx)
}

func BenchmarkIdlePoll(b *testing.B) {
	shapes(b, func(b *testing.B, f *fleet) {
		backend := &paced{Backend: f.open(), turn: make(chan struct{})}
		m := f.manage(backend, time.Millisecond)
		defer m.stop()
		m.put(0, len(f.versions))
		backend.on.Store(true)
		for range 2 {
			backend.turn <- struct{}{}
		}
		f.measure(b, func(int) { backend.turn <- struct{}{} })
	}, large...)
}

// BenchmarkHistory gives the growth of the memory over many commits, each of which replaces a placement by a new one.
func BenchmarkHistory(b *testing.B) {
	shapes(b, func(b *testing.B, f *fleet) {
		m := f.manage(f.open(), time.Second)
		defer m.stop()
		m.put(0, len(f.versions))
		owners := map[int]store.Change{}
		before := heap()
		f.measure(b, func(n int) {
			next := placement(n%f.destinations, len(f.versions)+n, 0)
			owners[n] = store.Change{Dirs: next.Dirs, Absent: slices.Collect(maps.Keys(next.Markers))}
			next.Dirs, next.Absent = append(next.Dirs, owners[n-1].Dirs...), owners[n-1].Absent
			delete(owners, n-1)
			m.writer.Forget(fmt.Sprint("brief-", n-1))
			m.writer.Put(fmt.Sprint("brief-", n), "1", func() (store.Change, error) { return next, nil })
			<-m.told
		})
		b.ReportMetric(heap()-before, "grown-MiB")
	}, shape{"git", 100, 50})
}

// BenchmarkSlowPushes counts the pushes for 200 changes that arrive over a second, when each push takes 0.3 s more.
func BenchmarkSlowPushes(b *testing.B) {
	shapes(b, func(b *testing.B, f *fleet) {
		m := f.restarted(b)
		var pushes atomic.Int64
		f.server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if strings.HasSuffix(r.URL.Path, "git-receive-pack") {
				pushes.Add(1)
				time.Sleep(300 * time.Millisecond)
			}
			next.ServeHTTP(w, r)
		})
		f.measure(b, func(int) {
			for i := range 200 {
				f.versions[i]++
				m.writer.Put(fmt.Sprint(i), fmt.Sprint(f.versions[i]), func() (store.Change, error) { return f.change(i), nil })
				time.Sleep(5 * time.Millisecond)
			}
			for range 200 {
				<-m.told
			}
		})
		b.ReportMetric(float64(pushes.Load())/float64(b.N), "pushes/op")
	}, shape{"git", 400, 10})
}

func (f *fleet) pull(b *testing.B, reader store.Reader) {
	snapshot, err := reader.Snapshot(b.Context(), destination(0))
	Expect(err).NotTo(HaveOccurred())
	Expect(snapshot.Files()).To(HaveLen(f.files / f.destinations))
}

// BenchmarkFirstPull is an agent's start, with a server that can send part of a commit and with one that cannot.
func BenchmarkFirstPull(b *testing.B) {
	for _, filter := range []string{"true", "false"} {
		b.Run("filter="+filter, func(b *testing.B) {
			shapes(b, func(b *testing.B, f *fleet) {
				f.git.Run("config", "uploadpack.allowFilter", filter)
				var reader store.Reader
				before := heap()
				f.measure(b, func(int) {
					reader = f.open()
					f.pull(b, reader)
				})
				b.ReportMetric(heap()-before, "held-MiB")
				runtime.KeepAlive(reader)
			}, shape{"git", 20_000, 500})
		})
	}
}

// BenchmarkPull follows one change on a Destination with 1,000 placements.
func BenchmarkPull(b *testing.B) {
	shapes(b, func(b *testing.B, f *fleet) {
		m, reader := f.restarted(b), f.open()
		f.pull(b, reader)
		var total storeserver.Traffic
		for b.Loop() {
			b.StopTimer()
			m.update(0, 1)
			f.server.Traffic()
			b.StartTimer()
			f.pull(b, reader)
			traffic := f.server.Traffic()
			total.Requests, total.Bytes = total.Requests+traffic.Requests, total.Bytes+traffic.Bytes
		}
		b.ReportMetric(float64(total.Requests)/float64(b.N), "calls/op")
		b.ReportMetric(float64(total.Bytes)/1024/float64(b.N), "KiB/op")
	}, shape{"git", 20_000, 10}, shape{"bucket", 2_000, 1})
}
