package runlog

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"

	"github.com/troth-platform/troth/internal/request"
	"github.com/troth-platform/troth/pipelines/container/local/podrun"
)

// sentFile says how much of a file has been sent. It is known by its identity, since a full log is renamed.
type sentFile struct {
	fs.FileInfo
	origin Origin
	bytes  int64
}

// local reads a run from the local executor's folder.
func (r *reader) local(ctx context.Context, s *request.Subject, pipeline string, candidates []string) (found bool, _ error) {
	runs, err := Kept(ctx, r.client, s)
	at := slices.IndexFunc(runs, func(run Run) bool { return run.Pipeline == pipeline && slices.Contains(candidates, run.ID) })
	if at < 0 {
		return false, err
	}
	for _, log := range podrun.Logs(runs[at].Folder) {
		if r.Container != "" && r.Container != log.Container {
			continue
		}
		// The run may just have been pruned.
		if err := r.file(log.Path, Origin{pipeline, runs[at].ID, log.Container}); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return found, err
		}
		found = true
	}
	return found, nil
}

func (r *reader) file(path string, origin Origin) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	// A new file may have the inode of one that was removed.
	at := slices.IndexFunc(r.files, func(sent sentFile) bool {
		return sent.origin == origin && os.SameFile(sent.FileInfo, info) && sent.bytes <= info.Size()
	})
	if at < 0 {
		at, r.files = 0, slices.Insert(r.files, 0, sentFile{FileInfo: info, origin: origin})
	}
	sent := &r.files[at]
	if sent.bytes == info.Size() {
		return nil
	}
	copied, err := io.Copy(r.writer(origin), io.NewSectionReader(file, sent.bytes, info.Size()-sent.bytes))
	sent.bytes += copied
	return err
}
