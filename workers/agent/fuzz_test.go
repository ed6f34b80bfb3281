package agent

import (
	"encoding/json"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
)

// FuzzQuestion checks that no observation draws a Secret's value into an answer, or changes the object that it reads.
func FuzzQuestion(f *testing.F) {
	f.Add(`{"apiVersion":"v1","kind":"Secret","fields":["/data/password","/metadata/annotations/a~1b","/items/0",""]}`)
	f.Add(`{"apiVersion":"v1","resource":"secrets","whole":true,"selector":{"matchLabels":{"a":"b"}}}`)
	f.Fuzz(func(t *testing.T, text string) {
		g := NewWithT(t)
		var asked api.Observation
		if json.Unmarshal([]byte(text), &asked) != nil {
			return
		}
		q, err := parseQuestion(asked)
		if err != nil {
			return
		}
		live := &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": "v1", "kind": "Secret", "data": map[string]any{"password": "hunter2"},
			"metadata": map[string]any{"name": "s", "annotations": map[string]any{"a/b": "{kind: Secret, data: {password: hunter2}}"}},
		}}
		before := live.DeepCopy()
		g.Expect(json.Marshal(q.excerpt(live))).To(And(ContainSubstring(`"name":"s"`), Not(ContainSubstring("hunter2"))))
		g.Expect(live).To(Equal(before))
	})
}
