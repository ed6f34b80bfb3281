package sdk

import (
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/pipelines"
	"github.com/troth-platform/troth/pipelines/bundle"
)

func TestSDK(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "sdk")
}

type thing = Object[struct{ Size int64 }, struct{ Host string }]

var _ = Describe("a container", func() {
	var root string
	put := func(name, content string) {
		Expect(writeFile(filepath.Join(root, name), []byte(content))).To(Succeed())
	}
	give := func(result Result) error {
		return Execute(context.Background(), Run{Root: root}, func(context.Context, Run, thing) (Result, error) { return result, nil })
	}
	received := func() *pipelines.Result {
		result, err := pipelines.Interpret(bundle.Collect(filepath.Join(root, "output"), filepath.Join(root, "metadata")), api.ActionConfigure)
		Expect(err).NotTo(HaveOccurred())
		return result
	}
	status := func() ([]byte, error) { return os.ReadFile(filepath.Join(root, "metadata/status.yaml")) }
	BeforeEach(func() {
		root = GinkgoT().TempDir()
		put("input/object.yaml", "kind: Thing\nmetadata: {namespace: shop, name: one}\nspec: {size: 9007199254740993, other: 1}\nstatus: {host: db}")
		Expect(errors.Join(os.Mkdir(filepath.Join(root, "output"), 0o755), os.Mkdir(filepath.Join(root, "metadata"), 0o755))).To(Succeed())
	})

	It("is given its object, and writes nothing after an error", func(ctx SpecContext) {
		Expect(Execute(ctx, Run{Root: root}, func(_ context.Context, _ Run, object thing) (Result, error) {
			Expect(object).To(And(HaveField("Metadata.String()", "shop/one"), HaveField("Spec.Size", int64(9007199254740993)), HaveField("Status.Host", "db")))
			return Result{Files: map[string][]byte{"a": nil}}, errors.New("no luck")
		})).To(MatchError("no luck"))
		Expect(received().Groups).To(BeEmpty())
	})

	It("names the field that does not fit its type", func() {
		put("input/object.yaml", "spec: {size: large}")
		Expect(give(Result{})).To(MatchError(ContainSubstring("Size")))
	})

	It("writes what the platform reads", func() {
		Expect(give(Result{
			Files: map[string][]byte{"edge/deep/site.conf": {0xff, 0}}, Objects: map[string][]any{"two.yaml": {Metadata{Name: "a"}, Metadata{Name: "b"}}},
			Destination: map[string]string{"zone": "no"}, Folders: map[string]map[string]string{"edge": {"role": "1"}},
		})).To(Succeed())
		Expect(received().Groups).To(Equal([]pipelines.Group{
			{Directory: "edge", Files: map[string][]byte{"edge/deep/site.conf": {0xff, 0}}, MatchLabels: map[string]string{"role": "1"}},
			{Directory: ".", Files: map[string][]byte{"two.yaml": []byte("name: a\n---\nname: b\n")}, MatchLabels: map[string]string{"zone": "no"}},
		}))
		Expect(status()).Error().To(MatchError(os.ErrNotExist))
	})

	It("keeps what an earlier container wrote", func() {
		put("output/edge/a", "a")
		put("output/b", "earlier")
		put("metadata/status.yaml", "{kept: 9007199254740993, host: {a: 1}, conditions: [{type: A, status: 'False'}, {type: B, status: 'False'}]}")
		put("metadata/destination-selectors.yaml", "[{directory: ./edge/, matchLabels: {role: edge}}, {directory: ., matchLabels: {zone: a}}]")
		Expect(give(Result{
			Files: map[string][]byte{"b": []byte("b")}, Destination: map[string]string{"zone": "b"},
			Status: map[string]any{"host": "h", "conditions": []map[string]string{{"type": "A", "status": "True"}}},
		})).To(Succeed())
		Expect(received().Groups).To(HaveExactElements(
			HaveField("MatchLabels", Equal(map[string]string{"role": "edge"})),
			And(HaveField("MatchLabels", Equal(map[string]string{"zone": "b"})), HaveField("Files", HaveKeyWithValue("b", []byte("b")))),
		))
		Expect(status()).To(MatchYAML("{kept: 9007199254740993, host: h, conditions: [{type: B, status: 'False'}, {type: A, status: 'True'}]}"))
	})

	DescribeTable("holds its workflow", func(after time.Duration, want *time.Duration) {
		Expect(give(Result{Wait: &Wait{Message: "a: \"b\"\nc", RetryAfter: after}})).To(Succeed())
		Expect(received().Suspension).To(And(HaveField("Message", "a: \"b\"\nc"), HaveField("RetryAfter", Equal(want))))
	}, Entry("for a time", 90*time.Second, new(90*time.Second)), Entry("until it is resumed", time.Duration(0), nil))

	DescribeTable("refuses a result", func(result Result, want string) {
		Expect(give(result)).To(MatchError(ContainSubstring(want)))
		Expect(os.ReadDir(filepath.Join(root, "output"))).To(BeEmpty())
	},
		Entry(nil, Result{Files: map[string][]byte{"../metadata/status.yaml": nil}}, "not below the output folder"),
		Entry(nil, Result{Objects: map[string][]any{"/a": nil}}, "not below the output folder"),
		Entry(nil, Result{Files: map[string][]byte{"a": nil}, Objects: map[string][]any{"a": nil}}, "both Files and Objects"),
		Entry(nil, Result{Objects: map[string][]any{"a": {1, map[string]int{"<<": 1}}}}, "document 2"),
		Entry(nil, Result{Status: "ready"}, "a struct or a map"),
		Entry(nil, Result{Wait: &Wait{RetryAfter: -time.Second}}, "a time to come"),
	)
})

var _ = It("reads its run from the container's variables", func() {
	variables := map[string]string{"KRATIX_PROMISE_NAME": "p", "KRATIX_PIPELINE_NAME": "l", "KRATIX_WORKFLOW_TYPE": "resource", "KRATIX_WORKFLOW_ACTION": "configure"}
	read := func(name string) string { return variables[name] }
	Expect(runOf(read)).To(Equal(Run{Promise: "p", Pipeline: "l", Root: "/kratix"}))
	variables = map[string]string{"KRATIX_WORKFLOW_TYPE": "promise", "KRATIX_WORKFLOW_ACTION": "delete", "KRATIX_DRY_RUN": "true"}
	Expect(runOf(read)).To(Equal(Run{OfPromise: true, Deleting: true, DryRun: true, Root: "/kratix"}))
})

func words(seed uint64, pieces ...string) func() string {
	random := rand.New(rand.NewPCG(seed, seed))
	return func() string {
		var text strings.Builder
		for range random.IntN(5) {
			text.WriteString(pieces[random.IntN(len(pieces))])
		}
		return text.String()
	}
}

var _ = It("keeps any text as text", func() {
	word := words(1, "no", "1", "e3", "~", ": ", " ", "\t", "\n", "\r", "---", "#", "\"", "'", "\u0085", "\u2028", "\x7f", "\ufeff", "\x00", "😀", "&a", "<", "2001-01-01")
	for range 3000 {
		want := map[string][]string{"k" + word(): {word(), word()}}
		text, err := Marshal(want)
		Expect(err).NotTo(HaveOccurred())
		var got map[string][]string
		Expect(yaml.Unmarshal(text, &got)).To(Succeed())
		Expect(got).To(Equal(want), "%s", text)
	}
})

var _ = It("gives every object a valid name of its own", func() {
	word := words(2, "a", "-a", ".a", "1", strings.Repeat("a", 17))
	owners := map[string]string{}
	for i := range 3000 {
		object, limit := Metadata{Namespace: "a" + word(), Name: "1" + word()}, 15+i%49
		name := object.UniqueName("pg", limit)
		Expect(validation.IsDNS1035Label(name)).To(BeEmpty())
		Expect(len(name)).To(BeNumerically("<=", limit))
		Expect(owners[name]).To(BeElementOf("", object.String()))
		owners[name] = object.String()
	}
})
