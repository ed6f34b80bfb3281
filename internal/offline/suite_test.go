package offline_test

import (
	"context"
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"

	"github.com/troth-platform/troth/internal/offline"
)

func TestOffline(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "offline")
}

//go:embed testdata/promise.yaml
var promise string

// request lacks only its spec, which starts on line 4.
const request = "apiVersion: example.com/v1\nkind: Database\nmetadata: {name: orders}\n"

// edited is the Promise with each old text replaced by the new one after it.
func edited(oldNew ...string) string {
	text := promise
	for i := 0; i < len(oldNew); i += 2 {
		if !strings.Contains(text, oldNew[i]) {
			panic("the Promise lacks " + oldNew[i])
		}
		text = strings.Replace(text, oldNew[i], oldNew[i+1], 1)
	}
	return text
}

func document(text string) *offline.Document {
	GinkgoHelper()
	documents, problems := offline.Read("f.yaml", []byte(text))
	Expect(problems).To(BeEmpty())
	Expect(documents).To(HaveLen(1))
	return documents[0]
}

func admitted(text string) *offline.Promise {
	GinkgoHelper()
	accepted, problems := offline.AdmitPromise(context.Background(), document(text))
	Expect(problems.Err()).NotTo(HaveOccurred())
	return accepted
}

// saying matches problems by the start of "line severity field: message", in order.
func saying(starts ...string) types.GomegaMatcher {
	matchers := make([]any, len(starts))
	for i, start := range starts {
		matchers[i] = HavePrefix(start)
	}
	return WithTransform(func(problems offline.Problems) []string {
		lines := []string{}
		for _, p := range problems {
			lines = append(lines, fmt.Sprintf("%d %s %s: %s", p.Line, p.Severity, p.Field, p.Message))
		}
		return lines
	}, HaveExactElements(matchers...))
}

// inFolder makes a folder of files the working one.
func inFolder(files map[string]string) {
	GinkgoHelper()
	GinkgoT().Chdir(GinkgoT().TempDir())
	for name, content := range files {
		Expect(os.MkdirAll(filepath.Dir(name), 0o755)).To(Succeed())
		Expect(os.WriteFile(name, []byte(content), 0o644)).To(Succeed())
	}
}

func validate(stdin string, names ...string) offline.Report {
	GinkgoHelper()
	report, err := offline.Validate(context.Background(), names, strings.NewReader(stdin))
	Expect(err).NotTo(HaveOccurred())
	return report
}
