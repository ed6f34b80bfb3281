// Package limits_test holds docs/limits.md to the code. Its long specs try the limits in processes whose memory is capped.
package limits_test

import (
	"go/ast"
	"go/constant"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

const repository = "../.."

func TestLimits(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Limits")
}

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

var (
	figure = regexp.MustCompile(`(\d+(?:[,.]\d+)*)(?: (KiB|MiB|GiB|ms|s|min|h|days)\b)?`)
	units  = map[string]float64{
		"": 1, "KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30,
		"ms": float64(time.Millisecond), "s": float64(time.Second), "min": float64(time.Minute), "h": float64(time.Hour), "days": float64(24 * time.Hour),
	}
	durations = map[string]time.Duration{"Millisecond": time.Millisecond, "Second": time.Second, "Minute": time.Minute, "Hour": time.Hour}
)

var _ = It("states in docs/limits.md the figures that the code has", func() {
	code, compared := constants{}, 0
	for line := range strings.Lines(string(must(os.ReadFile(filepath.Join(repository, "docs/limits.md"))))) {
		if !strings.HasPrefix(line, "| ") {
			continue
		}
		var stated, actual []float64
		for _, match := range figure.FindAllStringSubmatch(strings.Split(line, "|")[2], -1) {
			stated = append(stated, must(strconv.ParseFloat(strings.ReplaceAll(match[1], ",", ""), 64))*units[match[2]])
		}
		_, comment, _ := strings.Cut(line, "<!--")
		comment, _, _ = strings.Cut(comment, "-->")
		var dir string
		for word := range strings.FieldsSeq(comment) {
			if name, isDir := strings.CutSuffix(word, ":"); isDir {
				dir = name
				continue
			}
			value, _ := constant.Float64Val(code.evaluate(dir, must(parser.ParseExpr(word))))
			actual = append(actual, value)
		}
		Expect(stated).To(Equal(actual), line)
		compared += len(stated)
	}
	Expect(compared).To(BeNumerically(">", 100))
})

// constants has the declarations of each folder's package. They are read from the source, since most are not exported.
type constants map[string]map[string]ast.Expr

func (c constants) of(dir string) map[string]ast.Expr {
	if c[dir] != nil {
		return c[dir]
	}
	c[dir] = map[string]ast.Expr{}
	files := must(filepath.Glob(filepath.Join(repository, dir, "*.go")))
	for _, file := range slices.DeleteFunc(files, func(name string) bool { return strings.HasSuffix(name, "_test.go") }) {
		for _, declaration := range must(parser.ParseFile(token.NewFileSet(), file, nil, parser.SkipObjectResolution)).Decls {
			if group, is := declaration.(*ast.GenDecl); is && group.Tok == token.CONST {
				for _, spec := range group.Specs {
					for i, value := range spec.(*ast.ValueSpec).Values {
						c[dir][spec.(*ast.ValueSpec).Names[i].Name] = value
					}
				}
			}
		}
	}
	return c[dir]
}

func (c constants) evaluate(dir string, expression ast.Expr) constant.Value {
	switch e := expression.(type) {
	case *ast.BasicLit:
		return constant.MakeFromLiteral(e.Value, e.Kind, 0)
	case *ast.Ident:
		declared := c.of(dir)[e.Name]
		Expect(declared).NotTo(BeNil(), "%s has no constant %s", dir, e.Name)
		return c.evaluate(dir, declared)
	case *ast.SelectorExpr:
		if from := e.X.(*ast.Ident).Name; from != "time" {
			return c.evaluate("lib/"+from, e.Sel)
		}
		return constant.MakeInt64(int64(durations[e.Sel.Name]))
	case *ast.BinaryExpr:
		left, right := c.evaluate(dir, e.X), c.evaluate(dir, e.Y)
		if bits, _ := constant.Uint64Val(right); e.Op == token.SHL {
			return constant.Shift(left, e.Op, uint(bits))
		}
		return constant.BinaryOp(left, e.Op, right)
	}
	Fail("a limit in " + dir + " is not made of numbers, constants and operators")
	return nil
}
