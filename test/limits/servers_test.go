//go:build long && linux

package limits_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/clock"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/store/bucket"
	"github.com/troth-platform/troth/lib/store/git"
	"github.com/troth-platform/troth/pipelines"
	"github.com/troth-platform/troth/pipelines/webhook"
	"github.com/troth-platform/troth/test/storeserver"
)

var _ = DescribeTable("what a server sends, under a cap on memory", expectOutcome,
	try("a hook's 2,000 children", 256, "", func() error { return callHook(children(2000, "1")) }),
	try("a hook's 2,001 children", 256, "2000", func() error { return callHook(children(2001, "1")) }),
	try("a hook's reply that never ends", 256, "over 16 MiB", func() error { return callHook(io.MultiReader(strings.NewReader(`{"a":"`), endless{})) }),
	try("a hook's children that would indent to 3 GiB", 1024, "8 MiB", func() error {
		return callHook(children(100, nested(250, strings.Repeat("1,", 70_000)+"1")))
	}),
	try("a bucket's object of 256 MiB", 512, "", func() error { return readBucket(1, 256<<20) }),
	try("a bucket's object of 1 TiB", 256, "more than 256 MiB", func() error { return readBucket(1, 1<<40) }),
	trySlow("a bucket's listing that never ends", 768, "more than 1000000 objects", func() error { return readBucket(1<<30, 1) }),
)

type endless struct{}

func (endless) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = 'x'
	}
	return len(p), nil
}

func children(count int, data string) io.Reader {
	all := make([]string, count)
	for i := range all {
		all[i] = fmt.Sprintf(`{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"c%d"},"data":%s}`, i, data)
	}
	return strings.NewReader(`{"children":[` + strings.Join(all, ",") + "]}")
}

// callHook evaluates a step until its hook has been heard, with a worker that has no children yet.
func callHook(reply io.Reader) error {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.Copy(w, reply) }))
	defer server.Close()
	spec := &api.Webhook{Sync: api.Hook{URL: server.URL}, GenerateSelector: true, ChildResources: []api.ChildResource{{APIVersion: "v1", Resource: "configmaps"}}}
	step := webhook.NewCaller(nil, clock.RealClock{}).Step(&api.Pipeline{Spec: api.PipelineSpec{Webhook: spec}})
	input := &pipelines.Input{Owner: pipelines.Owner{Promise: "things", Namespace: "team", Name: "shop"}, Run: "1", Fresh: func(context.Context) error { return nil }}
	input.Object = &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "example.com/v1", "kind": "Thing", "metadata": map[string]any{"namespace": "team", "name": "shop", "uid": "u1"},
	}}
	asking, err := step.Evaluate(context.Background(), input)
	if err != nil {
		return err
	}
	input.Published, input.Worker.Answers = asking.Output, map[string]pipelines.Answer{}
	for _, asked := range asking.Output.Observations {
		input.Worker.Answers[asked.ID] = pipelines.Answer{Kind: "ConfigMap", Namespaced: true}
	}
	heard, err := step.Evaluate(context.Background(), input)
	if err == nil && (heard.Output == nil || len(heard.Output.Files) == 0) {
		return errors.New("no child was published")
	}
	return err
}

// readBucket lists a mock of S3 whose objects have one size, and reads the first.
func readBucket(objects int, size int64) error {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch query := r.URL.Query(); {
		case query.Has("location"):
			fmt.Fprint(w, "<LocationConstraint/>")
		case query.Has("list-type"):
			first, _ := strconv.Atoi(query.Get("continuation-token"))
			next := min(first+10_000, objects)
			fmt.Fprintf(w, "<ListBucketResult><IsTruncated>%t</IsTruncated><NextContinuationToken>%d</NextContinuationToken>", next < objects, next)
			for key := first; key < next; key++ {
				fmt.Fprintf(w, "<Contents><Key>%d</Key></Contents>", key)
			}
			fmt.Fprint(w, "</ListBucketResult>")
		default:
			w.Header().Set("Content-Length", fmt.Sprint(size))
			w.Header().Set("Last-Modified", time.Now().UTC().Format(http.TimeFormat))
			_, _ = io.CopyN(w, endless{}, size)
		}
	}))
	defer server.Close()
	store, err := bucket.Open(api.BucketStateStoreSpec{BucketName: "mock", Endpoint: server.Listener.Addr().String(), Insecure: true},
		map[string][]byte{"accessKeyID": []byte("a"), "secretAccessKey": []byte("b")})
	if err != nil {
		return err
	}
	snapshot, err := store.Snapshot(context.Background(), "")
	if err != nil {
		return err
	}
	return second(snapshot.Read(context.Background(), "0"))
}

type gitTask struct {
	Spec   api.GitStateStoreSpec
	Secret map[string][]byte
}

func init() {
	tasks["git"] = func() error {
		var task gitTask
		if err := json.Unmarshal([]byte(os.Getenv(argumentVariable)), &task); err != nil {
			return err
		}
		store, err := git.Open(task.Spec, task.Secret)
		if err != nil {
			return err
		}
		return second(store.Snapshot(context.Background(), ""))
	}
}

var _ = It("reads a branch of 511 MiB in 1 GiB of memory, and refuses one of 512", func() {
	slow()
	server := storeserver.StartGit()
	task := argument(gitTask{server.Spec, server.Secret})
	server.Edit(map[string][]byte{"large": make([]byte, 511<<20)})
	Expect(runCapped("git", 1024, task)).To(BeEmpty())
	server.Edit(map[string][]byte{"more": make([]byte, 1<<20)})
	Expect(runCapped("git", 1024, task)).To(ContainSubstring("more than 512 MiB"))
})
