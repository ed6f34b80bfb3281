// Command plant shows that the fault campaign can fail. It compiles the campaign with one bug of bugs.yaml
// at a time, by an overlay that leaves the source as it is, and expects the bug's own check to catch it.
//
// Run it at the repository's root. Its arguments, if there are any, name the bugs to plant.
package main

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"
)

//go:embed bugs.yaml
var catalog []byte

// histories bounds the search for one that shows a bug.
const histories = 40

// bug replaces the one place in File that reads Old.
type bug struct {
	Name string `json:"name"`
	File string `json:"file"`
	Old  string `json:"old"`
	New  string `json:"new"`
	// Breaks is the check that must fail, and Seed the history to start from.
	Breaks string `json:"breaks"`
	Seed   int    `json:"seed"`
}

var failedSeed = regexp.MustCompile(`SEED=(\d+)`)

func main() {
	log.SetFlags(0)
	var bugs []bug
	if err := yaml.UnmarshalStrict(catalog, &bugs); err != nil {
		log.Fatal("bugs.yaml: ", err)
	}
	chosen := os.Args[1:]
	for _, name := range chosen {
		if !slices.ContainsFunc(bugs, func(b bug) bool { return b.Name == name }) {
			log.Fatalf("bugs.yaml has no bug named %q", name) //nolint:gosec // It is quoted, and goes back to whoever typed it.
		}
	}
	var missed int
	for _, b := range bugs {
		if len(chosen) > 0 && !slices.Contains(chosen, b.Name) {
			continue
		}
		verdict, err := b.hunt()
		if err != nil {
			verdict, missed = "NOT CAUGHT: "+err.Error(), missed+1
		}
		fmt.Printf("%s: %s\n", b.Name, verdict)
	}
	if missed > 0 {
		log.Fatalf("%d bugs were not caught", missed)
	}
}

// hunt plays histories until one fails, and says how.
func (b bug) hunt() (string, error) {
	dir, err := os.MkdirTemp("", "troth-plant-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	overlay, err := b.plant(dir)
	if err != nil {
		return "", err
	}
	campaign := exec.Command("go", "test", "-count=1", "-vet=off", "-timeout=0", "-overlay", overlay, "./test/faults",
		"-ginkgo.focus=the campaign", "-ginkgo.fail-fast", "-ginkgo.no-color")
	campaign.Env = append(os.Environ(), fmt.Sprint("TROTH_FAULTS_SEED=", b.Seed), fmt.Sprint("TROTH_FAULTS_HISTORIES=", histories))
	output, err := campaign.CombinedOutput()
	if err == nil {
		return "", fmt.Errorf("%d histories passed", histories)
	}
	breach, seed := regexp.MustCompile("broke "+regexp.QuoteMeta(b.Breaks)+": .*").Find(output), failedSeed.FindSubmatch(output)
	if breach == nil || seed == nil {
		return "", fmt.Errorf("the campaign failed, but not by %s:\n%s", b.Breaks, output)
	}
	return fmt.Sprintf("seed %s %s", seed[1], breach), nil
}

// plant writes the faulty file, and the overlay that puts it in the place of the right one.
func (b bug) plant(dir string) (overlay string, err error) {
	source, err := os.ReadFile(b.File)
	if err != nil {
		return "", err
	}
	if found := bytes.Count(source, []byte(b.Old)); found != 1 {
		return "", fmt.Errorf("%s has %q in %d places, not in one; bring bugs.yaml up to date", b.File, b.Old, found)
	}
	faulty, overlay := filepath.Join(dir, filepath.Base(b.File)), filepath.Join(dir, "overlay.json")
	replacements, err := json.Marshal(struct{ Replace map[string]string }{map[string]string{b.File: faulty}})
	return overlay, errors.Join(err, os.WriteFile(overlay, replacements, 0o600),
		os.WriteFile(faulty, []byte(strings.Replace(string(source), b.Old, b.New, 1)), 0o600))
}
