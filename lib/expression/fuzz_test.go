package expression_test

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/cel-go/cel"
	. "github.com/onsi/gomega"

	"github.com/troth-platform/troth/lib/expression"
)

var sources = []string{
	`request.spec.zones.map(z, z + "}")`, `{"a": {'b': "\"}"}}["a"]`, `r"\" + """}"}""" + string(br'\')`, "1 // it's }\n + 2",
	`request.spec.?note.orValue("x").replace("", "ab")`, `lists.range(50).map(i, [i, 1.5, null])`, `request.spec.env.transformList(k, v, v).join()`,
}

// FuzzSplit checks that no text is lost, and that an expression ends where CEL's own parser says.
func FuzzSplit(f *testing.F) {
	for _, source := range sources {
		f.Add(source)
	}
	f.Add("a ${b} $${c}{")
	reference, err := cel.NewEnv(cel.OptionalTypes())
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, text string) {
		g := NewWithT(t)
		if segments, err := expression.Split(text); err == nil {
			var joined strings.Builder
			for _, segment := range segments {
				if segment.IsExpression {
					segment.Text = "${" + segment.Text + "}"
				}
				joined.WriteString(segment.Text)
			}
			g.Expect(joined.String()).To(Equal(text))
		}
		if _, issues := reference.Parse(text); issues.Err() == nil {
			g.Expect(expression.Split("${" + text + "\n}}")).To(Equal([]expression.Segment{{Text: text + "\n", IsExpression: true}, {Text: "}"}}))
		}
	})
}

// FuzzTemplate checks that escaped text stays text, and that an expression gives JSON, and the same each time.
func FuzzTemplate(f *testing.F) {
	RegisterTestingT(f)
	env, values := newEnv(), map[string]any{"request": parse(request), "pods": []any{}, "open": int64(1)}
	for _, source := range sources {
		f.Add(source)
	}
	f.Add(`$${"${"}$`)
	f.Fuzz(func(t *testing.T, text string) {
		g := NewWithT(t)
		if !utf8.ValidString(text) {
			return
		}
		escaped, errs := env.Text(expression.Escape(text), at)
		g.Expect(errs).To(BeEmpty())
		rendered, _, err := escaped.Render(env.NewScope(values))
		g.Expect(rendered, err).To(Equal(text))

		compiled, errs := env.Compile(text, at)
		if len(errs) > 0 {
			return
		}
		first, _, err := compiled.Eval(env.NewScope(values))
		second, _, again := compiled.Eval(env.NewScope(values))
		if err != nil {
			g.Expect(again).To(MatchError(err.Error()))
			return
		}
		encoded, err := json.Marshal(first)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(json.Marshal(second)).To(Equal(encoded))
	})
}
