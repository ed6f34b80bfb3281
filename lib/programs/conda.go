package programs

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

const installerLinesShown = 15

func condaInstaller() string {
	for _, name := range []string{"micromamba", "mamba", "conda"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	return ""
}

func condaForge(program Program) source {
	from := source{name: "conda-forge", key: program.condaPackage}
	spec := program.condaPackage
	if program.condaVersion != "" {
		from.key += "-" + program.condaVersion
		spec += "=" + program.condaVersion
	} else if program.minimum != "" {
		spec += ">=" + program.minimum
	}
	installer := condaInstaller()
	if installer == "" {
		return from
	}
	from.install = func(ctx context.Context, prefix string) error {
		cmd := exec.CommandContext(ctx, installer,
			"create", "--yes", "--quiet", "--prefix", prefix, "--override-channels", "--channel", "conda-forge", spec)
		cmd.WaitDelay = time.Second
		output, err := cmd.CombinedOutput()
		if err != nil {
			lines := strings.Split(strings.TrimSpace(string(output)), "\n")
			lines = lines[max(0, len(lines)-installerLinesShown):]
			return fmt.Errorf("%s: %w\n  %s", filepath.Base(installer), err, strings.Join(lines, "\n  "))
		}
		return nil
	}
	return from
}
