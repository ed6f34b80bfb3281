package answer_test

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/troth-platform/troth/lib/answer"
)

// FuzzDecode checks that what is read is written again within any limit, with each answer whole or replaced by a problem.
func FuzzDecode(f *testing.F) {
	sheet := answer.Sheet{Answers: map[string]answer.Answer{
		"a": {Kind: "Pod", Objects: []answer.Object{{Fields: map[string]any{"n": int64(1) << 60, "text": strings.Repeat("é<", 200)}, Sealed: map[string][]byte{"k": {0}}}}},
		"b": {Problem: "forbidden"},
	}}
	f.Add(sheet.Encode(answer.MaxBytes), uint16(0))
	f.Add(sheet.Encode(600), uint16(2000))
	f.Add(`{"format": 2, "gzip": "AA=="}`, uint16(0))
	f.Fuzz(func(t *testing.T, text string, room uint16) {
		g := NewWithT(t)
		read, limit := answer.Decode(text), 256+int(room)
		if read.Problem != "" || len(read.Gzip) > 0 {
			return
		}
		encoded := read.Encode(limit)
		g.Expect(len(encoded)).To(BeNumerically("<=", limit))
		again := answer.Decode(encoded)
		if again.Problem != "" {
			g.Expect(again.Problem).To(ContainSubstring("is over what the answers"))
			return
		}
		g.Expect(again.Answers).To(HaveLen(len(read.Answers)))
		alone := func(one answer.Answer) string {
			return answer.Sheet{Answers: map[string]answer.Answer{"": one}}.Encode(answer.MaxPlainBytes)
		}
		for id, told := range again.Answers {
			if !strings.Contains(told.Problem, "is over what the answers") {
				g.Expect(alone(told)).To(MatchJSON(alone(read.Answers[id])))
			}
		}
	})
}
