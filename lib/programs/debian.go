package programs

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// debian unpacks one package, and none that it depends on. It keeps package lists of its own, so it needs no root.
func debian(program Program) source {
	from := source{name: "the system's package archive", key: "deb-" + program.name}
	if _, err := exec.LookPath("apt-get"); err != nil {
		return from
	}
	from.install = func(ctx context.Context, prefix string) error {
		work := filepath.Join(prefix, "download")
		if err := os.MkdirAll(filepath.Join(work, "lists", "partial"), 0o755); err != nil {
			return err
		}
		defer os.RemoveAll(work)
		run := func(name string, args ...string) error {
			cmd := exec.CommandContext(ctx, name, args...)
			cmd.Dir, cmd.WaitDelay = work, time.Second
			if output, err := cmd.CombinedOutput(); err != nil {
				return fmt.Errorf("%s: %w: %s", name, err, strings.TrimSpace(string(output)))
			}
			return nil
		}
		apt := func(args ...string) error {
			return run("apt-get", append([]string{"-qq", "-o", "Dir::State::Lists=" + filepath.Join(work, "lists"), "-o", "Dir::Cache=" + work}, args...)...)
		}
		if err := apt("update"); err != nil {
			return err
		}
		var refusals error
		for _, name := range program.debianPackages {
			refusals = errors.Join(refusals, apt("download", name))
			if archives, _ := filepath.Glob(filepath.Join(work, name+"_*.deb")); len(archives) > 0 {
				return errors.Join(run("dpkg-deb", "--extract", archives[0], prefix), os.Symlink(filepath.Join("usr", "bin"), filepath.Join(prefix, "bin")))
			}
		}
		return refusals
	}
	return from
}
