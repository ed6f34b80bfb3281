package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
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

// remote serves Git repositories over HTTPS, and sees what each push brings.
type remote struct {
	password     string
	authority    []byte
	git, dir     string
	server       *http.Server
	repositories []*repository

	delay, pushes atomic.Int64
	arrivals      atomic.Pointer[tally]
}

// repository is one state store's.
type repository struct {
	url, dir string
	// counting is held from the end of a push until its files are counted.
	counting sync.Mutex
	tip      string
}

func startRemote(ctx context.Context, address string, repositories int) (_ *remote, err error) {
	r := &remote{password: rand.Text()}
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
	listener, err := net.Listen("tcp", net.JoinHostPort(address, "0"))
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, listener.Close(), os.RemoveAll(r.dir))
		}
	}()
	if r.dir, err = os.MkdirTemp("", "troth-bench-git-"); err != nil {
		return nil, err
	}
	routes := http.NewServeMux()
	for i := range repositories {
		name := fmt.Sprintf("state-%d.git", i)
		repo := &repository{url: "https://" + listener.Addr().String() + "/" + name, dir: filepath.Join(r.dir, name), tip: emptyTree}
		if err := gitserver.Init(ctx, r.git, repo.dir, branch); err != nil {
			return nil, err
		}
		// A hosted server's housekeeping takes nothing from the platform's cores.
		if _, err := r.run(ctx, repo.dir, "config", "receive.autogc", "false"); err != nil {
			return nil, err
		}
		routes.Handle("/"+name+"/", r.observe(repo, gitserver.Handler(r.git, repo.dir, gitUser, r.password)))
		r.repositories = append(r.repositories, repo)
	}
	r.server = &http.Server{
		Handler:           routes,
		TLSConfig:         &tls.Config{Certificates: []tls.Certificate{certificate}},
		ReadHeaderTimeout: time.Minute,
		ErrorLog:          log.New(io.Discard, "", 0),
	}
	go func() { _ = r.server.ServeTLS(listener, "", "") }()
	return r, nil
}

func (r *remote) close() error {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	// A push that was cut short could still be writing to the folder.
	if r.server.Shutdown(ctx) != nil {
		_ = r.server.Close()
	}
	r.ignore()
	return os.RemoveAll(r.dir)
}

func (r *remote) run(ctx context.Context, dir string, args ...string) ([]byte, error) {
	command := exec.CommandContext(ctx, r.git, args...)
	command.Dir, command.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_TERMINAL_PROMPT=0"}
	return output(command)
}

// expect starts a tally of the measured files that are added or changed from now on.
func (r *remote) expect() *tally {
	arrivals := newTally("files in Git")
	r.countInto(arrivals)
	return arrivals
}

// ignore stops the counting of files, which costs a process for each push.
func (r *remote) ignore() { r.countInto(nil) }

// countInto lets the counting of earlier pushes finish first.
func (r *remote) countInto(arrivals *tally) {
	for _, repo := range r.repositories {
		repo.counting.Lock()
		defer repo.counting.Unlock()
	}
	r.arrivals.Store(arrivals)
}

func (r *remote) observe(repo *repository, git http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if !strings.HasSuffix(request.URL.Path, "/git-receive-pack") {
			git.ServeHTTP(w, request)
			return
		}
		time.Sleep(time.Duration(r.delay.Load()))
		git.ServeHTTP(w, request)
		at := time.Now()
		r.pushes.Add(1)
		tip, err := repo.readTip()
		if errors.Is(err, os.ErrNotExist) {
			return
		}
		repo.counting.Lock()
		// The pusher does not wait for the counting.
		go func() {
			defer repo.counting.Unlock()
			if arrivals := r.arrivals.Load(); arrivals != nil {
				if err := errors.Join(err, r.count(arrivals, repo, tip, at)); err != nil {
					arrivals.fail(err)
				}
			}
			repo.tip = tip
		}()
	})
}

// readTip needs no process: with no housekeeping, the reference stays a file.
func (r *repository) readTip() (string, error) {
	tip, err := os.ReadFile(filepath.Join(r.dir, "refs", "heads", branch))
	return string(bytes.TrimSpace(tip)), err
}

func (r *remote) count(arrivals *tally, repo *repository, tip string, at time.Time) error {
	changed, err := r.run(context.Background(), repo.dir, "diff-tree", "-r", "-z", "--name-only", "--diff-filter=AM", repo.tip, tip)
	for file := range strings.SplitSeq(string(changed), "\x00") {
		if path.Base(file) == measuredFile {
			arrivals.add(file, at)
		}
	}
	return err
}

func (r *remote) commits(ctx context.Context) (count int, _ error) {
	for _, repo := range r.repositories {
		listed, err := r.run(ctx, repo.dir, "rev-list", "--all")
		if err != nil {
			return 0, err
		}
		count += bytes.Count(listed, []byte("\n"))
	}
	return count, nil
}
