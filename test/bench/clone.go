package main

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// With the header, git does not first have to be refused.
const cloneConfig = `[user]
name = bench
email = bench@example.com
[http]
sslCAInfo = %q
extraHeader = Authorization: Basic %s
`

// clone is a working copy that reaches the first repository as the manager does. It goes when the remote does.
type clone struct {
	*remote
	dir string
}

func (r *remote) newClone(ctx context.Context, branch string) (*clone, error) {
	dir, err := os.MkdirTemp(r.dir, "clone-")
	if err != nil {
		return nil, err
	}
	if _, err := r.run(ctx, dir, "init", "--template=", "--initial-branch", branch); err != nil {
		return nil, err
	}
	authority, config := filepath.Join(dir, ".git", "ca.crt"), filepath.Join(dir, ".git", "bench")
	_, err = r.run(ctx, dir, "config", "include.path", config)
	return &clone{r, dir}, errors.Join(err, writeFile(authority, r.authority),
		writeFile(config, fmt.Appendf(nil, cloneConfig, authority, base64.StdEncoding.EncodeToString([]byte(gitUser+":"+r.password)))))
}

func (c *clone) commitAndPush(ctx context.Context) error {
	if _, err := c.run(ctx, c.dir, "commit", "--all", "--message", "Change files"); err != nil {
		return err
	}
	_, err := c.run(ctx, c.dir, "push", c.repositories[0].url, "HEAD")
	return err
}

// plainPushes times pushes to a side branch, of empty commits on top of the manager's. Git reads every tree of
// the parent commit to check a push, so no client gets a change into a large repository as fast as into an empty one.
func (r *remote) plainPushes(ctx context.Context, count int) ([]time.Duration, error) {
	repo := r.repositories[0]
	tip, err := repo.readTip()
	if err != nil {
		return nil, err
	}
	c, err := r.newClone(ctx, branch)
	if err != nil {
		return nil, err
	}
	if err := writeFile(filepath.Join(c.dir, ".git", "objects", "info", "alternates"), []byte(filepath.Join(repo.dir, "objects"))); err != nil {
		return nil, err
	}
	r.ignore()
	return sample(ctx, count, shortRest, func(int) (time.Time, error) {
		commit, err := c.run(ctx, c.dir, "commit-tree", "-p", tip, "-m", "Change nothing", tip+"^{tree}")
		if err == nil {
			tip = strings.TrimSpace(string(commit))
			_, err = c.run(ctx, c.dir, "push", repo.url, tip+":refs/heads/"+filepath.Base(c.dir))
		}
		return time.Now(), err
	})
}
