package pipelines_test

import (
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/yaml"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/pipelines"
	"github.com/troth-platform/troth/pipelines/bundle"
)

func interpret(file, content string) (*pipelines.Result, error) {
	return pipelines.Interpret(&bundle.Bundle{
		Output:   map[string][]byte{"a.yaml": nil, "sub/b.yaml": nil},
		Dirs:     []string{"sub", "empty"},
		Metadata: map[string][]byte{file: []byte(content)},
	}, api.ActionConfigure)
}

var _ = DescribeTable("a metadata file as people really save it gives the same result",
	func(save func(string) string) {
		for file, clean := range map[string]string{
			bundle.StatusFile:    "message: Done\nport: 5432\n",
			bundle.SelectorsFile: "- directory: sub\n  matchLabels:\n    zone: a\n",
			bundle.ControlFile:   "suspend: true\nmessage: Wait\n",
		} {
			want, err := interpret(file, clean)
			Expect(err).NotTo(HaveOccurred())
			Expect(interpret(file, save(clean))).To(Equal(want), file)
			Expect(interpret(file, "")).NotTo(Equal(want), file)
		}
	},
	Entry("CRLF", func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") }),
	Entry("a BOM", func(s string) string { return "\ufeff" + s }),
	Entry("comments and a marker", func(s string) string { return "# note\n---\n" + s + "# end" }),
	Entry("empty documents around it", func(s string) string { return "---\n# nothing\n---\n" + s + "---\n" }),
	Entry("JSON", func(s string) string {
		encoded, err := yaml.YAMLToJSON([]byte(s))
		Expect(err).NotTo(HaveOccurred())
		return string(encoded)
	}),
)

var _ = It("groups output by directory, and reads bare values and any key case as Kratix does", func() {
	Expect(interpret(bundle.SelectorsFile, `[{directory: "", MATCHLABELS: {zone: 1}}, {directory: ./sub/, matchLabels: {gpu: true}, extra: x}, {directory: empty, matchLabels: {a: b}}]`)).
		To(HaveField("Groups", []pipelines.Group{
			{Directory: "sub", Files: map[string][]byte{"sub/b.yaml": nil}, MatchLabels: map[string]string{"gpu": "true"}},
			{Directory: ".", Files: map[string][]byte{"a.yaml": nil}, MatchLabels: map[string]string{"zone": "1"}},
		}))
})

var _ = It("sorts a status into the platform's keys and the author's", func() {
	Expect(interpret(bundle.StatusFile, "{message: Done, conditions: [{type: A}], workflows: 9, id: 9007199254740993, gone: null}")).
		To(HaveField("Status", pipelines.StatusUpdate{
			Message: new("Done"), Conditions: []metav1.Condition{{Type: "A"}}, Given: []map[string]any{{"type": "A"}},
			Fields: map[string]any{"id": int64(9007199254740993), "gone": nil},
		}))
})

var _ = It("withholds the output of a step that asks for a retry", func() {
	Expect(interpret(bundle.ControlFile, "{suspend: false, retryAfter: 90s, maxAttempts: 3}")).
		To(Equal(&pipelines.Result{Suspension: &pipelines.Suspension{RetryAfter: new(90 * time.Second)}}))
})

var _ = DescribeTable("a malformed metadata file fails the pipeline",
	func(file, content, cause string) {
		Expect(interpret(file, content)).Error().To(MatchError(And(HavePrefix("/kratix/metadata/"+file), ContainSubstring(cause))))
	},
	Entry(nil, bundle.StatusFile, "[a]", "must be a map"),
	Entry(nil, bundle.StatusFile, "a: [", "line 1"),
	Entry(nil, bundle.StatusFile, "a: 1\n---\nb: 2", "several documents"),
	Entry(nil, bundle.StatusFile, "kratix: {}", "belongs to the platform"),
	Entry(nil, bundle.StatusFile, "troth: {}", "belongs to the platform"),
	Entry(nil, bundle.StatusFile, "message: {a: b}", `"message"`),
	Entry(nil, bundle.StatusFile, "conditions: [{type: A, lastTransitionTime: now}]", `"conditions"`),
	Entry(nil, bundle.StatusFile, "conditions: [{reason: A}]", "no type"),
	Entry(nil, bundle.SelectorsFile, "zone: a", "must be a list"),
	Entry(nil, bundle.SelectorsFile, "[{directory: sub}]", "no matchLabels"),
	Entry(nil, bundle.SelectorsFile, "[{matchLabels: {a: b}}, {directory: ., matchLabels: {c: d}}]", "two entries"),
	Entry(nil, bundle.SelectorsFile, "[{directory: sub/deep, matchLabels: {a: b}}]", "top-level"),
	Entry(nil, bundle.SelectorsFile, "[{directory: absent, matchLabels: {a: b}}]", "is not in"),
	Entry(nil, bundle.ControlFile, "retryAfter: 1d", "duration"),
)

var _ = DescribeTable("a malformed pipeline is refused by its field",
	func(from, to, cause string) {
		const good = `{"apiVersion": "platform.kratix.io/v1alpha1", "kind": "Pipeline", "metadata": {"name": "b"}, "spec": {"containers": [{"name": "c", "image": "i"}]}}`
		first := runtime.RawExtension{Raw: []byte(strings.Replace(good, `"b"`, `"a"`, 1))}
		Expect(pipelines.Parse([]runtime.RawExtension{first, {Raw: []byte(good)}}, field.NewPath("configure"))).To(HaveLen(2))
		bad := runtime.RawExtension{Raw: []byte(strings.Replace(good, from, to, 1))}
		Expect(pipelines.Parse([]runtime.RawExtension{first, bad}, field.NewPath("configure"))).Error().To(MatchError(ContainSubstring(cause)))
	},
	Entry(nil, `"Pipeline"`, `"Task"`, "configure[1].kind: Unsupported"),
	Entry(nil, `"b"`, `"a"`, "configure[1].metadata.name: Duplicate"),
	Entry(nil, `"b"`, `"../b"`, "configure[1].metadata.name: Invalid"),
	Entry(nil, `"image": "i"`, `"image": ""`, "configure[1].spec.containers[0].image: Required"),
	Entry(nil, `"image": "i"`, `"image": "i", "ports": []`, `configure[1]: unknown field "spec.containers[0].ports"`),
	Entry(nil, `"image": "i"`, `"image": "i", "command": "sh"`, "command"),
	Entry(nil, `"containers"`, `"execution": {"mode": "warm"}, "containers"`, `configure[1].spec.execution.mode: Unsupported value: "warm"`),
	Entry(nil, `"containers"`, `"execution": {"mode": "Warm", "maxPods": 0}, "containers"`, "execution.maxPods: Invalid value: 0: must be from 1 to 100"),
	Entry(nil, `"containers"`, `"execution": {"maxPods": 101}, "containers"`, "execution.maxPods: Invalid"),
	Entry(nil, `"containers"`, `"execution": {"timeout": "1d"}, "containers"`, "execution.timeout: Invalid"),
	Entry(nil, `"containers"`, `"execution": {"timeout": "0s"}, "containers"`, "execution.timeout: Invalid"),
	Entry(nil, `"containers"`, `"execution": {"idleTimeout": "61m"}, "containers"`, "execution.idleTimeout: Invalid"),
	Entry(nil, `"containers"`, `"execution": {"mode": "Job", "timeout": "1m"}, "containers"`, "configure[1].spec.execution: Forbidden"),
	Entry(nil, `"containers": [{"name": "c", "image": "i"}]`, `"execution": {"mode": "Warm"}, "compose": {}`, "configure[1].spec.execution: Forbidden"),
	Entry(nil, `"containers"`, `"restartPolicy": "Always", "containers"`, "configure[1].spec.restartPolicy: Unsupported"),
)
