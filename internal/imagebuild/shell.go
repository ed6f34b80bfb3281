package imagebuild

import (
	"context"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/troth-platform/troth/lib/programs"
)

var (
	// installable programs are taken at a version that will do, and installed if there is none.
	installable = []programs.Program{programs.Helm, programs.YQ, programs.Kubectl, programs.Kustomize}

	comment = regexp.MustCompile(`(?m)(^|\s)#([^!].*)?$`)
	word    = regexp.MustCompile(`[A-Za-z][\w.+-]*`)
	bash    = regexp.MustCompile(`^#!.*\bbash\b`)
)

// addShell adds the folder, a shell, and each program whose name is a word of the folder's scripts.
func (b build) addShell(ctx context.Context, files *tree, config *v1.Config) error {
	b.announce("with this machine's programs")
	words, shell := []string{"sh", "env"}, "sh"
	entries, err := os.ReadDir(b.Folder)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != ".sh" {
			continue
		}
		script, err := os.ReadFile(filepath.Join(b.Folder, entry.Name()))
		if err != nil {
			return err
		}
		words = append(words, word.FindAllString(comment.ReplaceAllString(string(script), ""), -1)...)
		if entry.Name() == shellMain && bash.Match(script) {
			shell = "bash"
		}
	}
	slices.Sort(words)
	for _, name := range slices.Compact(words) {
		program, err := b.programNamed(ctx, name)
		if err == nil && program != "" {
			err = files.addProgram(name, program)
		}
		if err != nil {
			return err
		}
	}
	// Other scripts start with these paths.
	for _, usual := range []string{"/bin/sh", "/bin/bash", "/usr/bin/env"} {
		if target, has := files.links[path.Join(binDir, path.Base(usual))]; has {
			files.links[usual] = target
		}
	}
	if err := files.addLibraries(ctx); err != nil {
		return err
	}
	config.Entrypoint, config.WorkingDir = []string{shell, path.Join(sourceDir, shellMain)}, sourceDir
	return files.addFolder(b.Folder, sourceDir, isLitter)
}

// programNamed gives "" for a word that names no compiled program.
func (b build) programNamed(ctx context.Context, name string) (string, error) {
	if i := slices.IndexFunc(installable, func(program programs.Program) bool { return program.Name() == name }); i >= 0 {
		return programs.Find(ctx, installable[i], b.progress)
	}
	if program, _ := exec.LookPath(name); filepath.IsAbs(program) && isCompiled(program) {
		return program, nil
	}
	return "", nil
}
