// Package version says which Troth this is, and compares it with others.
package version

import (
	"fmt"
	"runtime/debug"

	utilversion "k8s.io/apimachinery/pkg/util/version"
)

const (
	// Number is a semantic version. config/default/kustomization.yaml states it too.
	Number = "0.1.0-dev"
	// Label holds, on every installed object, the Number of the Troth that installed it.
	Label = "troth.dev/version"

	maxLength = 63
)

// Commit is the one that the program was built from, if the build recorded it.
func Commit() string {
	if build, found := debug.ReadBuildInfo(); found {
		for _, setting := range build.Settings {
			if setting.Key == "vcs.revision" {
				return setting.Value
			}
		}
	}
	return ""
}

// Valid reports whether text is a version, and so is safe to show.
func Valid(text string) bool {
	_, err := utilversion.ParseSemantic(text)
	return err == nil && len(text) <= maxLength
}

// Later reports whether a is later than b. What is not a version is earlier than any.
func Later(a, b string) bool {
	if !Valid(a) || !Valid(b) {
		return Valid(a)
	}
	return utilversion.MustParseSemantic(a).GreaterThan(utilversion.MustParseSemantic(b))
}

// Fits fails if the manifests of version installed are not those that this program needs. Patch releases share theirs.
func Fits(installed string) error {
	if !Valid(installed) {
		return nil
	}
	ours, theirs := utilversion.MustParseSemantic(Number), utilversion.MustParseSemantic(installed)
	if ours.Major() == theirs.Major() && ours.Minor() == theirs.Minor() {
		return nil
	}
	return fmt.Errorf("this image holds Troth %s, but the installation is of %s; run troth install of the version that you want, with --image of the same version", Number, installed)
}
