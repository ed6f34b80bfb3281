package local

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"

	"github.com/troth-platform/troth/lib/names"
	"github.com/troth-platform/troth/pipelines"
)

// Kept is a run that still has its folder.
type Kept struct {
	ID, Dir string
	// PipelineID is that of its pipelines.Run.
	PipelineID string
}

// KeptRuns lists an owner's runs in an executor's Dir. It changes nothing, so the executor may be running.
func KeptRuns(dir string, owner pipelines.Owner) (kept []Kept, _ error) {
	folders, err := os.ReadDir(dir)
	for _, folder := range folders {
		if !strings.HasPrefix(folder.Name(), runPrefix(owner)) {
			continue
		}
		// A folder with no record is being made or removed.
		var saved record
		content, _ := os.ReadFile(filepath.Join(dir, folder.Name(), recordFile))
		if json.Unmarshal(content, &saved) == nil && saved.Ref.Owner == owner {
			kept = append(kept, Kept{ID: saved.Ref.ID, Dir: filepath.Join(dir, folder.Name()), PipelineID: saved.Pipeline})
		}
	}
	return kept, err
}

func runPrefix(owner pipelines.Owner) string {
	return folderPrefix + names.Trim(owner.Promise+"-"+owner.Name) + "-"
}
