package step

import (
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/troth-platform/troth/pipelines/runner/fresh"
	"github.com/troth-platform/troth/pipelines/runner/wire"
)

// ImageFolders are those of a container's own file system in which programs usually write. A $HOME that a run sets is added then.
func ImageFolders() ([]string, error) {
	mounts, err := fresh.ReadMounts()
	if err != nil {
		return nil, err
	}
	workingDir, _ := os.Getwd()
	var folders []string
	for _, folder := range []string{"/", "/tmp", "/var/tmp", os.Getenv("HOME"), workingDir} {
		if resolved, err := filepath.EvalSymlinks(folder); err == nil && mounts.PointOf(resolved) == "/" && !slices.Contains(folders, resolved) {
			folders = append(folders, resolved)
		}
	}
	return folders, nil
}

// folders are what is put back after each run.
type folders struct {
	mounts     fresh.Mounts
	workingDir string
	kept       []*fresh.Folder
	// image has the paths of those that are kept as the image has them.
	image []string
	// home is the present run's, once it has been looked at. made is the top of what the run has to make of it, if anything.
	home string
	made *fresh.Folder
}

func (s Step) folders() (_ *folders, err error) {
	f := &folders{}
	if f.mounts, err = fresh.ReadMounts(); err != nil {
		return nil, err
	}
	if f.workingDir, err = syscall.Getwd(); err != nil {
		return nil, err
	}
	for _, path := range s.Scratch {
		f.kept = append(f.kept, fresh.Empty(path, f.mounts))
	}
	for _, path := range s.Image {
		f.keep(path)
	}
	return f, nil
}

func (f *folders) keep(path string) {
	f.image = append(f.image, path)
	if folder, err := fresh.AsItIs(path, f.mounts); err == nil {
		f.kept = append(f.kept, folder)
	} else {
		log.Printf("runs share a folder: %v", err)
	}
}

// prepare comes before each command.
func (f *folders) prepare(home string) error {
	// The last run may have replaced the working directory, or cleaning removed it. A container runtime makes one that is missing.
	// It also enters one that our user could not, so we stay while ours has its name.
	if now, _ := syscall.Getwd(); now != f.workingDir {
		if err := errors.Join(os.MkdirAll(f.workingDir, 0o755), os.Chdir(f.workingDir)); err != nil {
			return fmt.Errorf("entering the working directory: %w", err)
		}
	}
	// A retry finds what the first try left.
	if home == f.home || !filepath.IsAbs(home) {
		return nil
	}
	f.home = home
	path, missing := locate(filepath.Clean(home))
	inImage := slices.ContainsFunc(f.image, func(known string) bool { return f.mounts.PointOf(known) == f.mounts.PointOf(path) })
	switch {
	case path == "" || !inImage:
	case missing:
		f.made = fresh.Missing(path, f.mounts)
	case !slices.Contains(f.image, path):
		f.keep(path)
	}
	return nil
}

// locate gives the real path of a folder, or of the first part of it that is missing. It is "" if neither can be had.
func locate(folder string) (path string, missing bool) {
	for {
		if _, err := os.Lstat(folder); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		folder, path = filepath.Dir(folder), filepath.Base(folder)
	}
	resolved, err := filepath.EvalSymlinks(folder)
	if err != nil {
		return "", false
	}
	return filepath.Join(resolved, path), path != ""
}

func (f *folders) clean() wire.Done {
	var err error
	if f.made != nil {
		err = f.made.Restore()
	}
	for _, folder := range f.kept {
		err = errors.Join(err, folder.Restore())
	}
	if err != nil {
		return wire.Done{Code: 1, Log: fmt.Sprintf("%.*s", tailBytes, err)}
	}
	f.home, f.made = "", nil
	return wire.Done{}
}
