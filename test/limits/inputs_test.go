//go:build long && linux

package limits_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"filippo.io/age"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	troth "github.com/troth-platform/troth/api/troth/v1alpha1"
	"github.com/troth-platform/troth/internal/importer"
	"github.com/troth-platform/troth/lib/answer"
	"github.com/troth-platform/troth/lib/manifest"
	"github.com/troth-platform/troth/lib/settings"
	"github.com/troth-platform/troth/lib/sops"
	"github.com/troth-platform/troth/lib/workload"
	"github.com/troth-platform/troth/pipelines"
	"github.com/troth-platform/troth/pipelines/bundle"
	"github.com/troth-platform/troth/pipelines/container"
	"github.com/troth-platform/troth/pipelines/runner"
	"github.com/troth-platform/troth/workers/agent"
)

// try registers a task, and the entry that runs it. An empty refusal means that the input is taken.
func try(name string, mebibytes int, refusal string, task func() error) TableEntry {
	tasks[name] = task
	return Entry(name, name, mebibytes, refusal)
}

// trySlow is try for a task that takes long.
func trySlow(name string, mebibytes int, refusal string, task func() error) TableEntry {
	slowTasks[name] = true
	return try(name, mebibytes, refusal, task)
}

var slowTasks = map[string]bool{}

func expectOutcome(task string, mebibytes int, refusal string) {
	if slowTasks[task] {
		slow()
	}
	if refusal == "" {
		Expect(runCapped(task, mebibytes)).To(BeEmpty())
	} else {
		Expect(runCapped(task, mebibytes)).To(ContainSubstring(refusal))
	}
}

var _ = DescribeTable("under a cap on memory", expectOutcome,
	try("manifests nested 256 deep", 256, "", func() error { return parse(head + "a: " + nested(256, "")) }),
	try("manifests nested 257 deep", 256, "more than 256 levels", func() error { return parse(head + "a: " + nested(257, "")) }),
	try("manifests nested a million deep", 256, "more than 256 levels", func() error { return parse(nested(1_000_000, "")) }),
	try("JSON nested a million deep", 256, "more than 256 levels", func() error { return parseAs("a.json", nested(1_000_000, "")) }),
	try("nesting by aliases", 256, "more than 256 levels", func() error { return parse("a: &a " + nested(200, "") + "\nb: " + nested(200, "*a")) }),
	try("aliases of aliases, to 10^30 values", 256, "100 times its size", func() error { return parse(laughs(30)) }),
	try("aliases of a long string, to 4 GiB", 256, "100 times its size", func() error { return parse(echoes("")) }),
	try("aliases of binary data, to 3 GiB", 256, "100 times its size", func() error { return parse(echoes("!!binary ")) }),
	try("aliases within the limit", 256, "", func() error {
		return parse(head + "a: &a " + strings.Repeat("x", 1<<20) + "\nb: [" + strings.Repeat("*a,", 98) + "]")
	}),
	try("many files whose aliases add up", 256, "exceed 128 MiB", func() error {
		return second(manifest.Parse(copies(2000, head+"a: &a "+strings.Repeat("x", 2000)+"\nb: ["+strings.Repeat("*a,", 90)+"]")))
	}),
	try("a document of nearly a million entries", 768, "", func() error { return parse(head + "a: [" + strings.Repeat("a,", 999_000) + "]") }),
	try("a document of 32 million entries", 768, "more than 1000000 entries", func() error { return parse("[" + strings.Repeat("a,", 32<<20) + "]") }),
	try("JSON of 20 million maps", 768, "more than 1000000 entries", func() error { return parseAs("a.json", "["+strings.Repeat("{},", 20<<20)+"1]") }),
	try("files of 25 million values in all", 1024, "more than 4000000 keys and values", func() error {
		return second(manifest.Parse(copies(250, `{"apiVersion":"v1","kind":"A","metadata":{"name":"a"},"a":[`+strings.Repeat(`{"a":1},`, 33_000)+"1]}")))
	}),

	try("a status of 256 KiB", 256, "", func() error { return interpret(bundle.StatusFile, "a: "+strings.Repeat("x", 256<<10-3)) }),
	try("a status of a byte more", 256, "limit of 256 KiB", func() error { return interpret(bundle.StatusFile, "a: "+strings.Repeat("x", 256<<10-2)) }),
	try("aliases in a status", 256, "more than 1 MiB", func() error { return interpret(bundle.StatusFile, echoes("")) }),
	try("aliases in selectors", 256, "more than 1 MiB", func() error { return interpret(bundle.SelectorsFile, echoes("")) }),
	try("1,001 selectors", 256, "the limit is 1000", func() error {
		return interpret(bundle.SelectorsFile, strings.Repeat("- matchLabels: {a: b}\n", 1001))
	}),
	try("aliases in the workflow's control", 256, "more than 1 MiB", func() error { return interpret(bundle.ControlFile, echoes("")) }),
	try("aliases in the settings", 256, "more than 1 MiB", func() error { return second(settings.Parse([]byte(echoes("")))) }),
	try("aliases in the agent's configuration", 256, "more than 1 MiB", func() error {
		return withFile([]byte(echoes("")), func(file string) error { return second(agent.LoadConfig(file)) })
	}),
	try("aliases in a file to import", 256, "100 times its size", func() error {
		return fmt.Errorf("%s", importer.Import([]importer.File{{Name: "a.yaml", Content: []byte(echoes(""))}}).Problems)
	}),
	try("aliases in a Secret", 256, "100 times its size", func() error { return encrypt(copies(1, secret+echoes(""))) }),
	try("a Secret of half a million values", 768, "more than 500000 values", func() error {
		return encrypt(copies(1, secret+"stringData: ["+strings.Repeat("a,", 500_000)+"]"))
	}),
	trySlow("Secrets whose aliases add up", 768, "more than 128 MiB", func() error {
		return encrypt(copies(2000, secret+"stringData: {a: &a "+strings.Repeat("x", 20_000)+", b: ["+strings.Repeat("*a,", 90)+"]}"))
	}),
	try("a request that would indent to 12 GiB", 256, "more than 256 levels", func() error { return input(9000) }),
	try("a request that would indent to 300 MiB", 256, "more than 16 MiB", func() error { return input(250) }),
	try("packed input of 1 GiB", 256, "more than 16 MiB", func() error {
		return withFile(gibibyte(nil), func(file string) error { return runner.Unpack(file, filepath.Dir(file)) })
	}),

	try("an upload of 64 MiB in 20,000 files", 256, "", func() error { return upload(20_000, 64<<20) }),
	try("an upload of a byte more", 256, "more than 64 MiB", func() error { return upload(20_000, 64<<20+1) }),
	try("an upload of a file more", 256, "more than 20000 files", func() error { return upload(20_001, 0) }),
	try("an upload of 1 GiB in small files", 256, "more than 64 MiB", func() error { return upload(1024, 1<<30) }),
	try("an upload of long names", 256, "more than 1024 bytes", func() error {
		return receive(func(to io.Writer) error {
			entries := tar.NewWriter(to)
			for i := 0; ; i++ {
				if err := entries.WriteHeader(&tar.Header{Name: fmt.Sprint(strings.Repeat("x", 1<<19), i)}); err != nil {
					return err
				}
			}
		})
	}),
	try("an upload of endless headers", 256, "more than 64 MiB", func() error {
		return receive(func(to io.Writer) error {
			entries := tar.NewWriter(to)
			for {
				if err := entries.WriteHeader(&tar.Header{Name: "a", PAXRecords: map[string]string{"comment": strings.Repeat("x", 1<<19)}}); err != nil {
					return err
				}
			}
		})
	}),
	try("an inline file of 1 GiB", 512, "more than 64 MiB", func() error {
		return unpack(nil, api.WorkloadGroup{Workloads: []api.Workload{{Filepath: "a", Content: base64.StdEncoding.EncodeToString(gibibyte(nil))}}})
	}),
	try("a Chunk that unpacks to 1 GiB", 256, "more than 64 MiB", func() error {
		var header bytes.Buffer
		_ = tar.NewWriter(&header).WriteHeader(&tar.Header{Name: "a", Size: 1 << 30})
		return unpack(gibibyte(header.Bytes()), api.WorkloadGroup{Chunks: []string{"a"}})
	}),
	try("one Chunk listed 40,000 times", 256, "more than 256 Chunks", func() error {
		return unpack(make([]byte, 768<<10), api.WorkloadGroup{Chunks: slices.Repeat([]string{"a"}, 40_000)})
	}),
	try("answers that unpack to 1 GiB", 256, "more than 16 MiB", func() error {
		return errors.New(answer.Decode(`{"format":1,"gzip":"` + base64.StdEncoding.EncodeToString(gibibyte(nil)) + `"}`).Problem)
	}),
)

const (
	head   = "apiVersion: v1\nkind: A\nmetadata: {name: a}\n"
	secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\ndata: {a: b}\n"
)

func second[T any](_ T, err error) error { return err }

func nested(depth int, inner string) string {
	return strings.Repeat("[", depth) + inner + strings.Repeat("]", depth)
}

// laughs has ten aliases of the level below on each level.
func laughs(levels int) string {
	lines := []string{"a0: &a0 x"}
	for level := range levels {
		lines = append(lines, fmt.Sprintf("a%d: &a%[1]d [%s]", level+1, strings.Repeat(fmt.Sprintf("*a%d,", level), 10)))
	}
	return strings.Join(lines, "\n")
}

// echoes is below 256 KiB, and has too few aliases for the YAML library to object.
func echoes(tag string) string {
	return "a: &a " + tag + strings.Repeat("x", 128<<10) + "\nb: [" + strings.Repeat("*a,", 32<<10) + "]"
}

func copies(count int, content string) map[string][]byte {
	files, shared := map[string][]byte{}, []byte(content)
	for i := range count {
		files[fmt.Sprint(i, ".yaml")] = shared
	}
	return files
}

func parse(content string) error { return parseAs("a.yaml", content) }

func parseAs(name, content string) error {
	return second(manifest.Parse(map[string][]byte{name: []byte(content)}))
}

// interpret takes a metadata file as the manager does, from a client that has not checked it.
func interpret(file, content string) error {
	packed, err := (&bundle.Bundle{Metadata: map[string][]byte{file: []byte(content)}}).Pack()
	if err != nil {
		return err
	}
	received, err := bundle.Read(bytes.NewReader(packed))
	if err != nil {
		return err
	}
	return second(pipelines.Interpret(received, api.ActionConfigure))
}

func encrypt(files map[string][]byte) error {
	identity, err := age.GenerateX25519Identity()
	if err != nil {
		return err
	}
	return second(sops.Encrypt(files, []string{identity.Recipient().String()}, nil))
}

// input writes a request that an API server would store.
func input(depth int) error {
	request := &unstructured.Unstructured{}
	if err := json.Unmarshal([]byte(`{"spec":`+nested(depth, strings.Repeat("1,", 700_000)+"1")+"}"), &request.Object); err != nil {
		return err
	}
	return second(container.Input(&pipelines.Run{Object: request}))
}

func withFile(content []byte, use func(file string) error) error {
	dir, err := os.MkdirTemp("", "troth-limits-")
	if err != nil {
		return err
	}
	file := filepath.Join(dir, "file")
	return errors.Join(os.WriteFile(file, content, 0o600), use(file), os.RemoveAll(dir))
}

// gibibyte is gzip of start and that many zeros.
func gibibyte(start []byte) []byte {
	member := func(content []byte) []byte {
		var packed bytes.Buffer
		compressed := gzip.NewWriter(&packed)
		_, _ = compressed.Write(content)
		_ = compressed.Close()
		return packed.Bytes()
	}
	return append(member(start), bytes.Repeat(member(make([]byte, 1<<20)), 1<<10)...)
}

// streamed gzips what write gives, for as long as it is read.
func streamed(write func(io.Writer) error) io.ReadCloser {
	from, to := io.Pipe()
	go func() {
		compressed, _ := gzip.NewWriterLevel(to, gzip.NoCompression)
		to.CloseWithError(errors.Join(write(compressed), compressed.Close()))
	}()
	return from
}

// zeros writes the tar of a run's output.
func zeros(files, size int) func(io.Writer) error {
	return func(to io.Writer) error {
		entries, block := tar.NewWriter(to), make([]byte, 64<<10)
		for i := range files {
			left := (size + i) / files
			err := entries.WriteHeader(&tar.Header{Name: fmt.Sprint("output/", i), Size: int64(left)})
			for ; err == nil && left > 0; left -= len(block) {
				_, err = entries.Write(block[:min(left, len(block))])
			}
			if err != nil {
				return err
			}
		}
		return entries.Close()
	}
}

func upload(files, size int) error { return receive(zeros(files, size)) }

func receive(write func(io.Writer) error) error {
	sent := streamed(write)
	defer sent.Close()
	received, err := bundle.Read(sent)
	if err != nil {
		return err
	}
	return second(pipelines.Interpret(received, api.ActionConfigure))
}

// everyChunk has a Chunk with the same data under every name.
type everyChunk struct {
	client.Reader
	data []byte
}

func (c everyChunk) Get(_ context.Context, _ client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	into.(*troth.Chunk).Data = bytes.Clone(c.data)
	return nil
}

func unpack(chunk []byte, group api.WorkloadGroup) error {
	return second(workload.Unpack(context.Background(), everyChunk{data: chunk}, "default", &group))
}
