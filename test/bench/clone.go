package main

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// With the header, git does not first have to be refused.
const cloneConfig = `[user]
name = bench
email = bench@example.com
[http]
sslCAInfo = %q
extraHeader = Authorization: Basic %s
`

// clone is a working copy that reaches the remote as the manager does, and goes when that does.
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
	_, err := c.run(ctx, c.dir, "push", c.url, "HEAD")
	return err
}
