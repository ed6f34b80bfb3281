package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/google/pprof/profile"
	"golang.org/x/sync/errgroup"
)

const (
	profileVariable = "TROTH_PROFILE_ADDRESS"
	// cpuSlice is the length of each of the profiles that are merged, since a server must be told it beforehand.
	cpuSlice = "profile?seconds=5"
	heap     = "heap?gc=1"
)

// startProfiles profiles the manager until save is called, if profiles are wanted. It gives up when ctx ends.
func (b *bench) startProfiles(ctx context.Context, p *platform, name string) (save func() error, _ error) {
	if b.profiles == "" {
		return func() error { return nil }, nil
	}
	address, err := p.manager.profiles(ctx)
	if err != nil {
		return nil, err
	}
	url := "http://" + address + "/debug/pprof/"
	prefix := filepath.Join(b.profiles, strings.NewReplacer("/", "-", "=", "-").Replace(name))
	saveHeap := func(suffix string) error {
		content, err := fetch(ctx, url+heap)
		if err != nil {
			return fmt.Errorf("taking a heap profile: %w", err)
		}
		return writeFile(prefix+suffix, content)
	}
	if err := saveHeap(".heap-before.pprof"); err != nil {
		return nil, err
	}

	var done atomic.Bool
	var parts [][]byte
	var taking errgroup.Group
	taking.Go(func() error {
		for more := true; more; more = !done.Load() {
			part, err := fetch(ctx, url+cpuSlice)
			if err != nil {
				return fmt.Errorf("taking a CPU profile: %w", err)
			}
			parts = append(parts, part)
		}
		return nil
	})
	return func() error {
		done.Store(true)
		if err := taking.Wait(); err != nil {
			return err
		}
		merged, err := mergeProfiles(parts)
		if err != nil {
			return err
		}
		return errors.Join(writeFile(prefix+".cpu.pprof", merged), saveHeap(".heap.pprof"))
	}, nil
}

func mergeProfiles(parts [][]byte) ([]byte, error) {
	var parsed []*profile.Profile
	for _, part := range parts {
		one, err := profile.ParseData(part)
		if err != nil {
			return nil, err
		}
		parsed = append(parsed, one)
	}
	merged, err := profile.Merge(parsed)
	if err != nil {
		return nil, err
	}
	var encoded bytes.Buffer
	err = merged.Write(&encoded)
	return encoded.Bytes(), err
}
