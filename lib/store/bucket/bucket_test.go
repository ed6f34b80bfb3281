package bucket_test

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"net/http/httputil"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/store"
	"github.com/troth-platform/troth/lib/store/bucket"
	"github.com/troth-platform/troth/lib/store/internal/remote"
	"github.com/troth-platform/troth/test/storeserver"
)

func TestBucket(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Bucket state stores")
}

func saying(text string) OmegaMatcher { return MatchError(ContainSubstring(text)) }

func files(content string, paths ...string) map[string][]byte {
	result := map[string][]byte{}
	for _, path := range paths {
		result[path] = []byte(content)
	}
	return result
}

func deny(w http.ResponseWriter) {
	w.WriteHeader(http.StatusForbidden)
	_, _ = fmt.Fprintf(w, "<Error><Code>AccessDenied</Code><Message>Request %d</Message></Error>", time.Now().UnixNano())
}

// rewrite edits the server's answer.
func rewrite(w http.ResponseWriter, r *http.Request, next http.Handler, edit func(http.Header, []byte) []byte) {
	answer := httptest.NewRecorder()
	next.ServeHTTP(answer, r)
	body := edit(answer.Header(), answer.Body.Bytes())
	maps.Copy(w.Header(), answer.Header())
	w.Header().Set("Content-Length", fmt.Sprint(len(body)))
	w.WriteHeader(answer.Code)
	_, _ = bytes.NewReader(body).WriteTo(w)
}

type spec = api.BucketStateStoreSpec

var _ = DescribeTable("Open refuses", func(given spec, secret map[string][]byte, text string) {
	Expect(bucket.Open(given, secret)).Error().To(And(saying(text), Not(saying("hunter2"))))
},
	Entry("a bad name", spec{BucketName: "a/b"}, nil, "spec.bucketName"),
	Entry("a missing key", spec{BucketName: "state"}, files("hunter2", "accessKeyID"), `key "secretAccessKey"`),
	Entry("a path", spec{BucketName: "state", Endpoint: "s3.test/x"}, files("hunter2", "accessKeyID", "secretAccessKey"), "spec.endpoint"),
	Entry("credentials", spec{BucketName: "state", Endpoint: "u:hunter2@s3.test"}, files("x", "accessKeyID", "secretAccessKey"), "spec.endpoint"),
)

var _ = Describe("a bucket", Ordered, ContinueOnFailure, func() {
	var minio, server *storeserver.Bucket
	var mu sync.Mutex
	var seen []string

	open := func() *bucket.Store {
		GinkgoHelper()
		s, err := bucket.Open(server.Spec, server.Secret)
		Expect(err).NotTo(HaveOccurred())
		return s
	}
	write := func(changes ...store.Change) []store.Result {
		GinkgoHelper()
		report, err := open().Write(context.Background(), changes)
		Expect(err).NotTo(HaveOccurred())
		return report.Results
	}
	note := func(text string) {
		mu.Lock()
		defer mu.Unlock()
		seen = append(seen, text)
	}
	notes := func() []string {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(seen)
	}
	BeforeAll(func() { minio = storeserver.StartBucket() })
	BeforeEach(func() { server, seen = minio.Another(), nil })

	It("uploads files of a stated size, then markers, then deletes one by one", func() {
		server.Edit(files("0", "a/old", "b/old"))
		server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if r.Method != http.MethodGet {
				note(fmt.Sprint(r.Method, " ", r.URL.Path[strings.LastIndex(r.URL.Path, "/")+1:], " ", r.ContentLength))
			}
			next.ServeHTTP(w, r)
		})
		write(
			store.Change{Dirs: []string{"a"}, Files: files("123", "a/file"), Markers: files("1", "a/marker")},
			store.Change{Dirs: []string{"b"}, Files: files("123", "b/file"), Markers: files("1", "b/marker")},
		)
		Expect(notes()).To(HaveExactElements("PUT file 3", "PUT file 3", "PUT marker 1", "PUT marker 1", "DELETE old 0", "DELETE old 0"))
	})

	It("uploads only what differs, although the ETags are no MD5", func() {
		server.Edit(files("1", "a/same", "a/edited"))
		etag := regexp.MustCompile(`<ETag>[^<]*</ETag>`)
		server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if r.Method == http.MethodPut {
				note(r.URL.Path)
			}
			rewrite(w, r, next, func(header http.Header, body []byte) []byte {
				const opaque = "0123456789abcdef0123456789abcdef"
				header.Set("ETag", opaque)
				return etag.ReplaceAll(body, []byte("<ETag>"+opaque+"</ETag>"))
			})
		})
		write(store.Change{Files: files("1", "a/same"), Markers: files("2", "a/edited")})
		Expect(notes()).To(HaveExactElements(HaveSuffix("a/edited")))
	})

	Describe("with many changes", func() {
		var changes []store.Change
		BeforeEach(func() {
			changes = nil
			for i := range 12 {
				dir := fmt.Sprint("dev/", i)
				changes = append(changes, store.Change{Dirs: []string{dir}, Files: files("1", dir+"/file"), Markers: files("1", fmt.Sprint("dev/index/", i))})
			}
			for i, result := range write(changes...) {
				changes[i].Revision = result.Revision
			}
			server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
				if query := r.URL.Query(); query.Has("list-type") {
					note("LIST " + query.Get("prefix"))
				} else if !query.Has("location") {
					note(r.Method + " " + strings.SplitN(r.URL.Path, "/", 3)[2])
				}
				next.ServeHTTP(w, r)
			})
		})

		It("lists once and downloads nothing after a restart", func() {
			Expect(write(changes...)).To(HaveEach(HaveField("Changed", false)))
			Expect(notes()).To(HaveExactElements("LIST dev/"))
		})

		It("downloads nothing to update one of them, unless someone else has edited it", func(ctx context.Context) {
			s := open()
			Expect(s.Write(ctx, changes)).Error().NotTo(HaveOccurred())
			changes[0].Files = files("2", "dev/0/file")
			Expect(s.Write(ctx, changes[:1])).Error().NotTo(HaveOccurred())
			Expect(notes()[1:]).To(ConsistOf("LIST dev/0/", "LIST dev/index/0", "PUT dev/0/file"))

			server.Edit(files("x", "dev/0/file"))
			Expect(s.Write(ctx, changes[:1])).Error().NotTo(HaveOccurred())
			Expect(server.File("dev/0/file")).To(BeEquivalentTo("2"))
		})

		It("is not misled by the revision of other content, or of objects that were since edited", func() {
			changes[0].Files = files("2", "dev/0/file")
			server.Edit(files("x", "dev/1/file", "dev/2/extra", "dev/theirs"))
			write(changes...)
			Expect(slices.DeleteFunc(notes(), func(call string) bool { return strings.HasPrefix(call, "GET") })).To(
				ConsistOf("LIST dev/", "PUT dev/0/file", "PUT dev/1/file", "DELETE dev/2/extra"))
		})

		It("does not list a folder to its end that is far larger than the changes", func() {
			for i := range 70 {
				server.Edit(files("x", fmt.Sprint("dev/-theirs/", i)))
			}
			Expect(write(changes[:4]...)).To(HaveEach(HaveField("Changed", false)))
			Expect(notes()).To(SatisfyAll(HaveLen(1+2*4), HaveEach(HavePrefix("LIST"))))
		})
	})

	It("touches only its own folders, when it checks, writes and polls", func(ctx context.Context) {
		server.Spec.Path = "/ours/"
		server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if query := r.URL.Query(); query.Has("list-type") {
				note(query.Get("prefix"))
			} else if !query.Has("location") && !strings.Contains(r.URL.Path, "/ours/") {
				note("outside: " + r.URL.Path)
			}
			next.ServeHTTP(w, r)
		})
		writer := store.NewWriter(open(), store.Options{PollInterval: 10 * time.Millisecond})
		writer.Put("a", "1", func() (store.Change, error) {
			return store.Change{Dirs: []string{"ours/dev/a"}, Files: files("1", "ours/dev/a/x"), Markers: files("1", "ours/dev/index/a")}, nil
		})
		ctx, stop := context.WithCancel(ctx)
		var running sync.WaitGroup
		running.Go(func() { writer.Run(ctx) })
		defer running.Wait()
		defer stop()
		Eventually(notes, "2m").Should(ContainElement("ours/dev/"))
		Expect(notes()).To(HaveEach(BeElementOf("ours/dev/", "ours/dev/a/", "ours/dev/index/a")))
	})

	It("fails alone a change whose upload is refused, and neither marks nor prunes it", func() {
		server.Edit(files("1", "a/old"))
		server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if strings.HasSuffix(r.URL.Path, "a/denied") {
				deny(w)
				return
			}
			next.ServeHTTP(w, r)
		})
		results := write(store.Change{Dirs: []string{"a"}, Files: files("1", "a/denied"), Markers: files("1", "marker")}, store.Change{Files: files("1", "b")})
		Expect(results).To(HaveExactElements(HaveField("Err", And(saying("403 AccessDenied"), Not(saying("Request")))), HaveField("Changed", true)))
		Expect(server.Files()).To(Equal(files("1", "a/old", "b")))
	})

	It("reads with a key that may not write", func(ctx context.Context) {
		server.Edit(files("1", "a", "gone"))
		server.Edit(files("", "placeholder/"))
		server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if r.Method != http.MethodGet {
				deny(w)
				return
			}
			next.ServeHTTP(w, r)
		})
		Expect(open().Write(ctx, []store.Change{{Files: files("1", "b")}})).Error().To(saying("AccessDenied"))
		snapshot, err := open().Snapshot(ctx, "")
		Expect(err).NotTo(HaveOccurred())
		Expect(snapshot.Files()).To(HaveLen(2))
		Expect(snapshot.Read(ctx, "a")).To(BeEquivalentTo("1"))
		server.Edit(map[string][]byte{"gone": nil})
		Expect(snapshot.Read(ctx, "gone")).Error().To(MatchError(fs.ErrNotExist))
	})

	It("lists page by page, and fails if cancelled between pages", func(ctx context.Context) {
		// A whole page of real objects would be slow to make.
		server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			switch query := r.URL.Query(); {
			case !query.Has("list-type"):
				next.ServeHTTP(w, r)
			case query.Has("continuation-token"):
				_, _ = fmt.Fprint(w, "<ListBucketResult><Contents><Key>b</Key></Contents></ListBucketResult>")
			default:
				_, _ = fmt.Fprint(w, "<ListBucketResult><Contents><Key>a</Key></Contents>",
					"<IsTruncated>true</IsTruncated><NextContinuationToken>next</NextContinuationToken></ListBucketResult>")
			}
		})
		s := open()
		Expect(s.Snapshot(ctx, "")).To(HaveField("Files()", HaveLen(2)))

		// The connection becomes idle just as the first page has been read.
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{PutIdleConn: func(error) { cancel() }})
		Expect(s.Snapshot(ctx, "")).Error().To(MatchError(context.Canceled))
	})

	It("speaks plain HTTP if told to", func(ctx context.Context) {
		proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "https", Host: server.Spec.Endpoint})
		var err error
		proxy.Transport, err = remote.Transport(server.Secret, false)
		Expect(err).NotTo(HaveOccurred())
		plain := httptest.NewServer(proxy)
		DeferCleanup(plain.Close)

		server.Spec.Endpoint = plain.Listener.Addr().String()
		Expect(open().Check(ctx)).To(saying("does not speak TLS"))
		server.Spec.Insecure = true
		Expect(open().Check(ctx)).To(Succeed())
		change := store.Change{Files: files("1", "a"), Markers: files("", "empty")}
		write(change)
		Expect(server.Files()).To(Equal(change.Content()))
	})

	DescribeTable("names", func(ctx context.Context, spoil func(), text string) {
		spoil()
		err := open().Check(ctx)
		Expect(err).To(And(saying(text), Not(saying("hunter2"))))
		Expect(open().Check(ctx)).To(MatchError(err.Error()))
	},
		Entry("a wrong secret", func() { server.Secret["secretAccessKey"] = []byte("hunter2") }, "authentication failed"),
		Entry("a wrong key", func() { server.Secret["accessKeyID"] = []byte("hunter2") }, "authentication failed"),
		Entry("a missing bucket", func() { server.Spec.BucketName = "missing" }, "create the bucket"),
		Entry("an unknown authority", func() { delete(server.Secret, "ca.crt") }, `"ca.crt"`),
	)
})
