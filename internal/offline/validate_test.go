package offline_test

import (
	"context"
	"encoding/json"
	"os"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/text/encoding/unicode"

	"github.com/troth-platform/troth/internal/offline"
)

const typo = request + "spec:\n  size: large\n  regoin: east\n"

func utf16(text string) string {
	encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	return encoded
}

var _ = DescribeTable("a file as people save it",
	func(name, content string, want ...string) {
		inFolder(map[string]string{"promise.yaml": promise, name: content})
		Expect(validate("", "promise.yaml", name).Problems).To(saying(want...))
	},
	Entry("with CRLF and a byte order mark", "r.yaml", "\ufeff"+strings.ReplaceAll(typo, "\n", "\r\n"), "6 error spec.regoin:"),
	Entry("in UTF-16, as PowerShell writes", "r.yaml", utf16(typo), "6 error spec.regoin:"),
	Entry("with comments and empty documents", "r.yaml", "# one\n---\n---\n# two\n"+request+"...\n---\n"+typo+"---\n", "15 error spec.regoin:"),
	Entry("with an anchor, whose own line is named", "r.yaml", request+"spec:\n  extra: &user\n    name: a\n    amdin: true\n  users:\n    - *user\n", "7 error spec.users[0].amdin:"),
	Entry("with a merge that is overridden", "r.yaml", request+"spec:\n  extra: &base {most: 2, least: 1}\n  <<: *base\n  most: 11\n", "7 error spec.most:"),
	Entry("with a key twice", "r.yaml", request+"spec:\n  most: 2\n  most: 11\n", "6 error spec.most: 11:", "6 warning spec.most: is also set on line 5"),
	Entry("as JSON with tabs and escapes", "r.json", "{\n\t\"apiVersion\": \"example.com\\/v1\", \"kind\": \"Database\",\n\t\"metadata\": {\"name\": \"a\"},\n\t\"spec\": {\"users\": [\n\t\t{\"name\": \"\\ud83d\\ude00\"},\n\t\t{}\n\t]}\n}",
		"6 error spec.users[1].name: is required"),
	Entry("as a list", "r.yaml", "apiVersion: v1\nkind: List\nitems:\n  - "+strings.ReplaceAll(typo, "\n", "\n    "), "9 error spec.regoin:"),
	Entry("with a broken document after a wrong one", "r.yaml", typo+"---\na:\n  b: 1\n c: 2\n", "6 error spec.regoin:", "10 error : invalid YAML: did not find expected key"),
	Entry("with a tab", "r.yaml", request+"spec:\n\tsize: large\n", "5 error : invalid YAML: found character that cannot start any token; indent with spaces"),
	Entry("with a template's placeholder", "r.yaml", request+"spec:\n  size: {{ size }}\n", "5 error : invalid YAML: a key is not a string"),
	Entry("as JSON with a stray comma", "r.json", "{\n\"a\": 1,\n}", "3 error : invalid JSON"),
	Entry("with a typo of kind", "r.yaml", strings.Replace(request, "kind", "Kind", 1), "2 error Kind: unknown field; did you mean kind?"),
	Entry("that is no object", "r.yaml", "\nreplicas: 1\n", "2 error : is not a Kubernetes object"),
)

var _ = DescribeTable("choosing what to check",
	func(files map[string]string, names, summary string, want ...string) {
		inFolder(files)
		report := validate(typo, strings.Fields(names)...)
		Expect(report.Problems).To(saying(want...))
		Expect(report.Summary()).To(HavePrefix(summary))
		Expect(report.Valid).To(Equal(report.Problems.Err() == nil))
	},
	Entry("a request before its Promise", map[string]string{"a.yaml": typo, "b.yaml": promise}, "a.yaml b.yaml", "2 objects checked: 1 error, 0 warnings", "6 error spec.regoin"),
	Entry("standard input", map[string]string{"b.yaml": promise}, "- b.yaml", "2 objects", "6 error spec.regoin"),
	Entry("the Promise beside a request", map[string]string{"db/r.yaml": typo, "db/promise.yaml": promise}, "db/r.yaml", "1 object checked", "6 error spec.regoin"),
	Entry("the Promise that is named, and not the one beside", map[string]string{"db/r.yaml": typo, "db/promise.yaml": promise, "new.yaml": edited("region:", "regoin:")}, "db/r.yaml new.yaml", "2 objects"),
	Entry("the nearest of two versions", map[string]string{"new/p.yaml": edited("region:", "regoin:"), "new/r.yaml": typo, "old/p.yaml": promise, "old/r.yaml": request + "spec: {region: a}"}, ".", "4 objects"),
	Entry("a request whose Promise has an error elsewhere", map[string]string{"p.yaml": edited(image, "image: ''"), "r.yaml": typo}, ".", "2 objects", "51 error", "6 error spec.regoin"),
	Entry("a request whose API has an error", map[string]string{"p.yaml": edited("Namespaced", "Cluster"), "r.yaml": typo}, ".", "1 object checked, 1 skipped", "12 error", "2 warning kind: is not checked"),
	Entry("a request beside an API with an error", map[string]string{"promise.yaml": edited("Namespaced", "Cluster"), "r.yaml": typo}, "r.yaml", "0 objects", "2 error kind: is not checked"),
	Entry("a request with no Promise", map[string]string{"r.yaml": request}, "r.yaml", "0 objects checked, 1 skipped", "2 error kind: is not checked, since no Promise or CRD"),
	Entry("a typo of the kind", map[string]string{"p.yaml": promise, "r.yaml": strings.Replace(request, "Database", "DataBase", 1)}, ".", "1 object", "2 error kind: the group example.com has no kind DataBase; did you mean Database?"),
	Entry("a typo of the group", map[string]string{"p.yaml": edited("kratix.io", "kratics.io")}, ".", "0 objects", "1 error apiVersion: the group platform.kratics.io has no kind Promise; did you mean platform.kratix.io/v1alpha1?"),
	Entry("two Promises of one kind", map[string]string{"a.yaml": promise, "b.yaml": edited("name: database\n", "name: other\n")}, ".", "2 objects", "6 warning spec.api: the Promise database in a.yaml serves"),
	Entry("a plain CRD", map[string]string{"crd.yaml": strings.ReplaceAll(promise[strings.Index(promise, "\n    apiVersion"):strings.Index(promise, "  workflows")], "\n    ", "\n"), "r.yaml": typo}, ".", "2 objects", "6 error spec.regoin"),
	Entry("a Destination", map[string]string{"d.yaml": "apiVersion: platform.kratix.io/v1alpha1\nkind: Destination\nmetadata: {name: d}\nspec:\n  path: d\n  stateStoreRef: {kind: GitStore, name: s}\n  encryption:\n    recipients: [age1nonsense]\n"},
		"d.yaml", "1 object", "6 error spec.stateStoreRef.kind:", "8 error spec.encryption.recipients[0]:"),
	Entry("a folder with what lies around a Promise", map[string]string{
		"promise.yaml": promise, "values.yaml": "a: 1", "tsconfig.json": "{ // no JSON", "README.md": ":", "kustomization.yaml": "resources: [promise.yaml]", ".github/ci.yaml": "{", "tests/bad/request.yaml": typo,
		"pipeline/chart/Chart.yaml": "name: c", "pipeline/chart/templates/t.yaml": "{{", "worker.yaml": "apiVersion: v1\nkind: ConfigMap\n---\napiVersion: other.io/v1\nkind: Thing\n",
	}, ". promise.yaml", "1 object checked, 2 skipped", "5 warning kind: is not checked"),
	Entry("a folder with a broken object in UTF-16", map[string]string{"r.yaml": utf16(request + "\tspec: {}")}, ".", "0 objects", "4 error : invalid YAML"),
	Entry("a file that is missing", nil, "gone.yaml", "0 objects", "0 error : cannot be read: no such file"),
	Entry("nothing", map[string]string{"empty.yaml": "# soon\n"}, "empty.yaml", "0 objects", "0 error : the files hold nothing to check"),
)

var _ = It("reports in JSON with fixed names", func() {
	inFolder(map[string]string{"promise.yaml": promise})
	Expect(json.Marshal(validate(typo, "promise.yaml", "-"))).To(MatchJSON(`{"valid": false, "checked": 2, "skipped": 0, "problems": [{"severity": "error", "file": "<stdin>", "line": 6,
		"kind": "Database", "name": "orders", "field": "spec.regoin", "message": "unknown field; did you mean region?", "suggestion": "region"}]}`))
	Expect(json.Marshal(validate("", "promise.yaml"))).To(MatchJSON(`{"valid": true, "checked": 1, "skipped": 0, "problems": []}`))
})

var _ = DescribeTable("accepts working Promises and their requests",
	func(folder string) {
		if _, err := os.Stat(folder); err != nil {
			Skip("there are no Promises in " + folder)
		}
		report := validate("", folder)
		Expect(report.Problems.Errors()).To(BeEmpty())
		Expect(report.Checked).To(BeNumerically(">=", 15))
	},
	Entry("the samples", "../../samples"),
	Entry("public ones, which are not part of the project", "../../../shared/corpus/kratix"),
)

func FuzzValidate(f *testing.F) {
	f.Add(promise + "---\n" + typo)
	f.Add(`{"apiVersion": "platform.kratix.io/v1alpha1", "kind": "Promise", "metadata": [], "spec": {"api": {"spec": 1}, "workflows": {"resource": {"delete": [null, 1, {}]}}}}`)
	f.Fuzz(func(t *testing.T, content string) {
		report, err := offline.Validate(context.Background(), []string{offline.Stdin}, strings.NewReader(content))
		if err != nil || report.Valid && report.Checked == 0 {
			t.Fatalf("got %+v and %v", report, err)
		}
	})
}

func BenchmarkValidate(b *testing.B) {
	for b.Loop() {
		if report, _ := offline.Validate(b.Context(), []string{offline.Stdin}, strings.NewReader(promise+"---\n"+request)); !report.Valid {
			b.Fatal(report.Problems)
		}
	}
}
