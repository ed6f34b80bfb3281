package agent

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"

	"github.com/troth-platform/troth/lib/store"
	"github.com/troth-platform/troth/lib/store/bucket"
	"github.com/troth-platform/troth/lib/store/git"
)

// connection reaches the store with whatever credentials are on disk at the time.
type connection struct {
	config Config
	secret map[string][]byte
	reader store.Reader
}

func (c *connection) snapshot(ctx context.Context) (store.Snapshot, error) {
	secret, err := readCredentials(c.config.CredentialsDir)
	if err != nil {
		return nil, fmt.Errorf("credentialsDir: %w", err)
	}
	if c.reader == nil || !maps.EqualFunc(secret, c.secret, bytes.Equal) {
		reader, err := c.open(secret)
		if err != nil {
			return nil, err
		}
		c.reader, c.secret = reader, secret
	}
	return c.reader.Snapshot(ctx, c.config.root())
}

func (c *connection) open(secret map[string][]byte) (store.Reader, error) {
	if c.config.Git != nil {
		return git.Open(*c.config.Git, secret)
	}
	return bucket.Open(*c.config.Bucket, secret)
}

// readCredentials follows links and skips folders, because a mounted Secret's keys are links into a folder beside them.
func readCredentials(dir string) (map[string][]byte, error) {
	if dir == "" {
		return nil, nil
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	secret := map[string][]byte{}
	for _, entry := range entries {
		file := filepath.Join(dir, entry.Name())
		if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() {
			continue
		}
		if secret[entry.Name()], err = os.ReadFile(file); err != nil {
			return nil, err
		}
	}
	return secret, nil
}
