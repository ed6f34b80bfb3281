package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/util/cert"

	"github.com/troth-platform/troth/lib/gitserver"
	"github.com/troth-platform/troth/lib/programs"
)

const (
	branch  = "main"
	gitUser = "bench"
	// measuredFile is the name of each file whose arrival is timed.
	measuredFile = "measured.yaml"
	// emptyTree is known to every repository.
	emptyTree = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
)

// remote is a Git repository that is served over HTTPS, and that sees what each push brings.
type remote struct {
	url, password string
	authority     []byte
	git, dir      string
	server        *http.Server

	delay  atomic.Int64
	pushes atomic.Int64

	// mu is held from the end of a push until its files are counted.
	mu       sync.Mutex
	tip      string
	arrivals *tally
}

func startRemote(ctx context.Context, address string) (_ *remote, err error) {
	r := &remote{password: rand.Text(), tip: emptyTree}
	if r.git, err = programs.Find(ctx, programs.Git, os.Stderr); err != nil {
		return nil, err
	}
	var key []byte
	if r.authority, key, err = cert.GenerateSelfSignedCertKey(address, nil, nil); err != nil {
		return nil, err
	}
	certificate, err := tls.X509KeyPair(r.authority, key)
	if err != nil {
		return nil, err
	}
	if r.dir, err = os.MkdirTemp("", "troth-bench-git-"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			_ = os.RemoveAll(r.dir)
		}
	}()
	if err := gitserver.Init(ctx, r.git, r.repository(), branch); err != nil {
		return nil, err
	}
	// A hosted server's housekeeping takes nothing from the platform's cores.
	if _, err := r.run(ctx, r.repository(), "config", "receive.autogc", "false"); err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(address, "0"))
	if err != nil {
		return nil, err
	}
	r.url = "https://" + listener.Addr().String() + "/state.git"
	r.server = &http.Server{
		Handler:           r.observe(gitserver.Handler(r.git, r.repository(), gitUser, r.password)),
		TLSConfig:         &tls.Config{Certificates: []tls.Certificate{certificate}},
		ReadHeaderTimeout: time.Minute,
		ErrorLog:          log.New(io.Discard, "", 0),
	}
	go func() { _ = r.server.ServeTLS(listener, "", "") }()
	return r, nil
}

func (r *remote) repository() string { return filepath.Join(r.dir, "state.git") }

func (r *remote) close() error {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	// A push that was cut short could still be writing to the folder.
	if r.server.Shutdown(ctx) != nil {
		_ = r.server.Close()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return os.RemoveAll(r.dir)
}

func (r *remote) run(ctx context.Context, dir string, args ...string) ([]byte, error) {
	command := exec.CommandContext(ctx, r.git, args...)
	command.Dir, command.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_TERMINAL_PROMPT=0"}
	return output(command)
}

// expect starts a tally of the measured files that are added or changed from now on.
func (r *remote) expect() *tally {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.arrivals = newTally("files in Git")
	return r.arrivals
}

func (r *remote) observe(git http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if !strings.HasSuffix(request.URL.Path, "/git-receive-pack") {
			git.ServeHTTP(w, request)
			return
		}
		time.Sleep(time.Duration(r.delay.Load()))
		git.ServeHTTP(w, request)
		at := time.Now()
		r.pushes.Add(1)
		// With no housekeeping the reference stays a file. It is missing only if the first push was refused.
		tip, err := os.ReadFile(filepath.Join(r.repository(), "refs", "heads", branch))
		if errors.Is(err, os.ErrNotExist) {
			return
		}
		r.mu.Lock()
		// The pusher does not wait for the counting.
		go func() {
			defer r.mu.Unlock()
			if err == nil {
				err = r.count(string(bytes.TrimSpace(tip)), at)
			}
			if err != nil && r.arrivals != nil {
				r.arrivals.fail(err)
			}
		}()
	})
}

func (r *remote) count(tip string, at time.Time) error {
	previous := r.tip
	r.tip = tip
	if r.arrivals == nil {
		return nil
	}
	changed, err := r.run(context.Background(), r.repository(), "diff-tree", "-r", "-z", "--name-only", "--diff-filter=AM", previous, tip)
	for file := range strings.SplitSeq(string(changed), "\x00") {
		if path.Base(file) == measuredFile {
			r.arrivals.add(file, at)
		}
	}
	return err
}

// ignore stops the counting of files, which costs a process for each push.
func (r *remote) ignore() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.arrivals = nil
}

func (r *remote) commits(ctx context.Context) (int, error) {
	listed, err := r.run(ctx, r.repository(), "rev-list", "--all")
	return bytes.Count(listed, []byte("\n")), err
}
