package programs

import (
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"time"

	"k8s.io/apimachinery/pkg/util/version"
)

const versionTimeout = 30 * time.Second

// versionPattern does not match inside a word such as go1.26, which programs print beside their own version.
var versionPattern = regexp.MustCompile(`(?:^|\s)v?\d+\.\d+(\.\d+)?`)

// checkVersion runs the program at path, and says why it will not do.
func checkVersion(ctx context.Context, program Program, path string) error {
	ctx, cancel := context.WithTimeout(ctx, versionTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, path, program.versionArgs...)
	cmd.WaitDelay = time.Second
	output, err := cmd.Output()
	if err != nil {
		return fmt.Errorf("%s does not run: %w", path, err)
	}
	if err := program.accepts(string(output)); err != nil {
		return fmt.Errorf("%s %w", path, err)
	}
	return nil
}

// accepts judges what the program printed when it was asked for its version.
func (p Program) accepts(output string) error {
	if p.minimum == "" {
		return nil
	}
	found, err := version.ParseGeneric(versionPattern.FindString(output))
	if err != nil {
		return fmt.Errorf("does not state its version; Troth needs %s", p.wanted())
	}
	minimum := version.MustParseGeneric(p.minimum)
	if found.LessThan(minimum) || p.exact && minimum.LessThan(found) {
		return fmt.Errorf("is version %s; Troth needs %s", found, p.wanted())
	}
	return nil
}
