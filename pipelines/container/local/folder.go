package local

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/troth-platform/troth/pipelines"
	"github.com/troth-platform/troth/pipelines/bundle"
	"github.com/troth-platform/troth/pipelines/container/local/podrun"
)

// folderPrefix starts the name of each run's folder. Nothing else in Options.Dir is touched.
const folderPrefix = "run-"

// The files that a run's folder has beside its pod's. A run exists for as long
// as its record does, and has ended once it has a result or a failure.
const (
	recordFile  = "run.json"
	resultFile  = "result.tar.gz"
	failureFile = "failure.txt"
)

type record struct {
	Ref      pipelines.Ref `json:"ref"`
	Pipeline string        `json:"pipeline"`
	// Sequence orders an owner's runs, which a clock cannot be trusted to do.
	Sequence int `json:"sequence"`
}

// createRun gives every run a new folder, because that of a pruned run with the same ID may still be in use.
func createRun(dir string, request *pipelines.Run, siblings []*run) (*run, error) {
	r := &run{record: record{Ref: request.Ref, Pipeline: request.PipelineID()}}
	if len(siblings) > 0 {
		r.Sequence = siblings[len(siblings)-1].Sequence + 1
	}
	content, err := json.Marshal(r.record)
	if err != nil {
		return nil, err
	}
	if r.dir, err = os.MkdirTemp(dir, runPrefix(request.Owner)); err != nil {
		return nil, fmt.Errorf("cannot record the run: %w", err)
	}
	if err := r.save(recordFile, content); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot record the run: %w", err), os.RemoveAll(r.dir))
	}
	return r, nil
}

// recoverRuns reads the runs that an earlier executor left, and finishes its cleaning up.
func recoverRuns(dir string) (map[pipelines.Owner][]*run, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	folders, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	runs := map[pipelines.Owner][]*run{}
	for _, folder := range folders {
		if !folder.IsDir() || !strings.HasPrefix(folder.Name(), folderPrefix) {
			continue
		}
		r := &run{dir: filepath.Join(dir, folder.Name())}
		content, err := os.ReadFile(filepath.Join(r.dir, recordFile))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		if json.Unmarshal(content, &r.record) != nil {
			r.logError(podrun.RemoveAll(r.dir), "Cannot remove a run's folder")
			continue
		}
		r.logError(podrun.RemoveVolumes(r.dir), "Cannot remove a run's volumes")
		if cause, err := os.ReadFile(filepath.Join(r.dir, failureFile)); err == nil {
			r.state = pipelines.State{Phase: pipelines.Failed, Cause: string(cause)}
		}
		runs[r.Ref.Owner] = append(runs[r.Ref.Owner], r)
	}
	for _, siblings := range runs {
		slices.SortFunc(siblings, func(a, b *run) int { return cmp.Compare(a.Sequence, b.Sequence) })
	}
	return runs, nil
}

// forget makes the run's folder a leftover, which the next executor removes if this one does not get to it.
func (r *run) forget() error {
	if err := os.Remove(filepath.Join(r.dir, recordFile)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (r *run) saveFailure(cause string) error { return r.save(failureFile, []byte(cause)) }

func (r *run) saveResult(result *bundle.Bundle) error {
	var packed bytes.Buffer
	if err := result.Write(&packed); err != nil {
		return err
	}
	return r.save(resultFile, packed.Bytes())
}

// savedResult is nil unless the containers finished and their result is intact.
func (r *run) savedResult() *bundle.Bundle {
	file, err := os.Open(filepath.Join(r.dir, resultFile))
	if err != nil {
		return nil
	}
	defer file.Close()
	result, err := bundle.Read(file)
	r.logError(err, "Cannot read a run's saved result; running it again")
	return result
}

// save writes a file whole or not at all.
func (r *run) save(name string, content []byte) error {
	path := filepath.Join(r.dir, name)
	if err := os.WriteFile(path+".draft", content, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".draft", path)
}

func (r *run) logError(err error, message string) {
	if err != nil {
		log.Log.WithName("local-executor").Error(err, message, "owner", r.Ref.Owner.String(), "folder", r.dir)
	}
}
