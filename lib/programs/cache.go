package programs

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

const (
	installTimeout   = 30 * time.Minute
	lockRetry        = 100 * time.Millisecond
	progressInterval = 10 * time.Second
)

// CacheDir is the absolute path of Troth's folder in the user's cache, or of
// $TROTH_CACHE_DIR. The folder may not exist yet.
func CacheDir() (string, error) {
	if dir := os.Getenv("TROTH_CACHE_DIR"); dir != "" {
		return filepath.Abs(dir)
	}
	dir, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("cannot find the cache folder: %w; set TROTH_CACHE_DIR", err)
	}
	return filepath.Join(dir, "troth"), nil
}

// cache holds a folder for each installation. Conda writes a prefix's path into its
// files, so an installation cannot be moved into place: each attempt has a folder
// of its own, and the link `current` is made once one is complete.
type cache struct{ dir string }

func openCache() (cache, error) {
	dir, err := CacheDir()
	return cache{dir: filepath.Join(dir, "programs")}, err
}

func (c cache) lookup(from source, program Program) (string, bool) {
	path, err := exec.LookPath(filepath.Join(c.dir, from.key, "current", "bin", program.name))
	return path, err == nil
}

func (c cache) install(ctx context.Context, from source, program Program, progress io.Writer) (string, error) {
	unlock, err := c.lock(ctx, progress)
	if err != nil {
		return "", err
	}
	defer unlock()
	if path, ok := c.lookup(from, program); ok {
		return path, nil
	}

	home := filepath.Join(c.dir, from.key)
	if err := os.RemoveAll(home); err != nil {
		return "", err
	}
	if err := os.Mkdir(home, 0o755); err != nil {
		return "", err
	}
	// An installer that outlived an interrupted attempt may still be writing to that attempt's folder.
	attempt := fmt.Sprint(time.Now().UnixNano())
	prefix := filepath.Join(home, attempt)

	fmt.Fprintf(progress, "Installing %s from %s into %s\n", program.name, from.name, c.dir)
	err = withHeartbeat(ctx, progress, program, func(ctx context.Context) error { return from.install(ctx, prefix) })
	if err == nil {
		_, err = exec.LookPath(filepath.Join(prefix, "bin", program.name))
	}
	if err == nil {
		err = os.Symlink(attempt, filepath.Join(home, "current"))
	}
	if err != nil {
		_ = os.RemoveAll(home)
		return "", err
	}
	path, _ := c.lookup(from, program)
	return path, nil
}

// lock covers the whole cache, because conda cannot share its package cache between processes.
func (c cache) lock(ctx context.Context, progress io.Writer) (unlock func(), err error) {
	if err := os.MkdirAll(c.dir, 0o755); err != nil {
		return nil, fmt.Errorf("%w; set TROTH_CACHE_DIR to a folder that you can write", err)
	}
	lock := flock.New(filepath.Join(c.dir, "lock"))
	locked, err := lock.TryLock()
	if err == nil && !locked {
		fmt.Fprintln(progress, "Waiting for another installation into", c.dir)
		_, err = lock.TryLockContext(ctx, lockRetry)
	}
	if err != nil {
		return nil, fmt.Errorf("locking %s: %w", lock.Path(), err)
	}
	return func() { _ = lock.Unlock() }, nil
}

func withHeartbeat(ctx context.Context, progress io.Writer, program Program, install func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, installTimeout)
	defer cancel()
	done := make(chan error)
	go func() { done <- install(ctx) }()

	start := time.Now()
	ticker := time.NewTicker(progressInterval)
	defer ticker.Stop()
	for {
		select {
		case err := <-done:
			return err
		case <-ticker.C:
			fmt.Fprintf(progress, "Still installing %s (%s)\n", program.name, time.Since(start).Round(time.Second))
		}
	}
}
