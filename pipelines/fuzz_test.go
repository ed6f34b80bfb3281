package pipelines_test

import (
	"encoding/json"
	"maps"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/runtime"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/pipelines"
	"github.com/troth-platform/troth/pipelines/bundle"
)

// FuzzInterpret checks that each file goes into one group whatever the metadata says, and that a status can be stored.
func FuzzInterpret(f *testing.F) {
	f.Add("message: hi\nconditions: [{type: A, status: 'True'}]\nn: 1", "- {directory: a, matchLabels: {zone: 1}}\n- {matchLabels: {b: c}}", "", "a/x")
	f.Add("a: &a [1]\nb: *a\nworkflows: 3", "[{directory: ./b/, matchLabels: {a: true}}]", "suspend: false", "b")
	f.Add("", "", "retryAfter: 90s\nmessage: 7", "../x")
	f.Fuzz(func(t *testing.T, status, selectors, control, name string) {
		g := NewWithT(t)
		output := map[string][]byte{"a/1": {1}, "b/c/2": {2}, "3": {3}, name: {4}}
		result, err := pipelines.Interpret(&bundle.Bundle{Output: output, Dirs: []string{"a", "b"}, Metadata: map[string][]byte{
			bundle.StatusFile: []byte(status), bundle.SelectorsFile: []byte(selectors), bundle.ControlFile: []byte(control),
		}}, api.ActionConfigure)
		if err != nil {
			g.Expect(err).To(MatchError(ContainSubstring("/kratix/")), "a refusal names its file")
			return
		}
		g.Expect(json.Marshal(runtime.DeepCopyJSON(result.Status.Fields))).Error().NotTo(HaveOccurred())
		for _, key := range pipelines.SharedStatusKeys() {
			g.Expect(result.Status.Fields).NotTo(HaveKey(key))
		}
		if result.Suspension != nil {
			g.Expect(result.Groups).To(BeEmpty())
			return
		}
		grouped, count := map[string][]byte{}, 0
		for _, group := range result.Groups {
			maps.Copy(grouped, group.Files)
			count += len(group.Files)
			for file := range group.Files {
				g.Expect(strings.Split(file, "/")).NotTo(ContainElement(".."))
				if group.Directory != pipelines.RootDirectory {
					g.Expect(file).To(HavePrefix(group.Directory + "/"))
				}
			}
		}
		g.Expect(grouped).To(Equal(output))
		g.Expect(output).To(HaveLen(count))
	})
}
