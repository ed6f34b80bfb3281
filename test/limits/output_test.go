//go:build long && linux

package limits_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/internal/manager"
	"github.com/troth-platform/troth/pipelines/bundle"
	"github.com/troth-platform/troth/pipelines/runner"
	"github.com/troth-platform/troth/test/rig"
	"github.com/troth-platform/troth/test/scene"
	"github.com/troth-platform/troth/test/storeserver"
	"github.com/troth-platform/troth/workers/agent"
)

const (
	// The limits of the manager's pod and of the runner's container, in MiB.
	managerMemory, runnerMemory = 2048, 256

	argumentVariable = "TROTH_LIMITS_ARGUMENT"
	tooLarge         = "output too large: more than 64 MiB"
)

type managerTask struct {
	Host, Token string
	Authority   []byte
	Options     manager.Options
}

type runnerTask struct {
	Uploader         runner.Uploader
	Output, Metadata string
}

func argument(value any) string { return argumentVariable + "=" + string(must(json.Marshal(value))) }

func init() {
	tasks["manager"] = func() error {
		var task managerTask
		if err := json.Unmarshal([]byte(os.Getenv(argumentVariable)), &task); err != nil {
			return err
		}
		ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
		defer stop()
		task.Options.OwnsLog = true
		return manager.Run(ctx, &rest.Config{Host: task.Host, BearerToken: task.Token, QPS: -1, TLSClientConfig: rest.TLSClientConfig{CAData: task.Authority}}, task.Options)
	}
	tasks["runner"] = func() error {
		var task runnerTask
		if err := json.Unmarshal([]byte(os.Getenv(argumentVariable)), &task); err != nil {
			return err
		}
		return task.Uploader.Upload(context.Background(), bundle.Collect(task.Output, task.Metadata))
	}
}

var _ = Describe("a run's output", Ordered, ContinueOnFailure, func() {
	var cluster *rig.Rig
	var process *exec.Cmd
	BeforeAll(func(ctx context.Context) {
		SetDefaultEventuallyTimeout(scene.Patience)
		SetDefaultEventuallyPollingInterval(100 * time.Millisecond)
		must(plainSuite())
		cluster = rig.Start(ctx)
	})

	startManager := func(options manager.Options) {
		config := cluster.ManagerConfig()
		ctx, stop := context.WithCancel(context.Background())
		process = must(capped(ctx, "manager", managerMemory, argument(managerTask{config.Host, config.BearerToken, config.CAData, options})))
		process.Stdout, process.Stderr, process.WaitDelay = GinkgoWriter, GinkgoWriter, time.Minute
		process.Cancel = func() error { return process.Process.Signal(syscall.SIGTERM) }
		Expect(process.Start()).To(Succeed())
		DeferCleanup(func() {
			stop()
			Expect(process.Wait()).To(MatchError(context.Canceled), "the manager did not live to be stopped")
		})
	}
	// peak is the most memory that the manager has held, in MiB.
	peak := func() uint64 { return must(memoryOf(process.Process.Pid, "VmHWM")) >> 20 }
	// staysFlat allows for the 64 MiB that are read before the limit is met.
	staysFlat := func(during func()) {
		GinkgoHelper()
		before := peak()
		during()
		AddReportEntry("the manager's peak", fmt.Sprintf("%d MiB before, and %d MiB after", before, peak()))
		Expect(peak()).To(BeNumerically("<", before+160))
	}

	Describe("from a Job", func() {
		var s *scene.Scene
		var jobs *rig.Jobs
		BeforeEach(func() {
			options := cluster.JobManagerOptions()
			startManager(options)
			s = scene.New(cluster.Client)
			jobs = rig.PlayJobs(s, options.UploadAddress)
		})
		uploaderOf := func(request *unstructured.Unstructured) runner.Uploader {
			return jobs.Uploader(jobs.Pod(jobs.Of(request, 1)), rig.UploadAudience)
		}
		// runnerOf gives a function that does what the last container of the request's pod does.
		runnerOf := func(request *unstructured.Unstructured, output string) func() error {
			task := argument(runnerTask{uploaderOf(request), output, GinkgoT().TempDir()})
			return func() error {
				complaint, err := runCapped("runner", runnerMemory, task)
				if complaint != "" {
					return errors.New(complaint)
				}
				return err
			}
		}

		DescribeTable("arrives byte for byte in the store and on a machine: 32 MiB of noise",
			func(useStore func(*scene.Scene) (files func() map[string][]byte), files int) {
				if files > 100 {
					slow()
				}
				stored, output, folder := useStore(s), GinkgoT().TempDir(), filepath.Join(GinkgoT().TempDir(), "folder")
				destination := s.NewDestination("vm")
				destination.Spec.Agent = &api.AgentSpec{}
				s.Create(destination)
				s.Agent(destination, cluster.Config, nil, func(options *agent.Options) {
					options.Mode, options.StateDir, options.Directory = agent.ModeDirectory, GinkgoT().TempDir(), agent.Directory{Path: folder}
				})
				writeNoise(filepath.Join(output, "noise"), 32<<20)
				for i := range files {
					writeNoise(filepath.Join(output, fmt.Sprintf("%d/%d", i/100, i)), i%100)
				}
				s.Promise(scene.Pipeline("render", "true"))
				request := s.Request("one", "{}")
				Expect(runnerOf(request, output)()).To(Succeed())
				s.AwaitReady(request)
				AddReportEntry("the manager's peak", fmt.Sprint(peak(), " MiB"))

				written, place := digest(filesIn(output), ""), s.Folder("vm", "one", "render")
				Expect(digest(stored(), place)).To(Equal(written))
				Expect(digest(filesIn(folder), strings.TrimPrefix(place, "vm/"))).To(Equal(written))
			},
			Entry("and 100 files, on Git", useGit, 100),
			Entry("and 100 files, on a bucket", useBucket, 100),
			Entry("and 10,000 files, on Git", useGit, 10_000),
			Entry("and 10,000 files, on a bucket", useBucket, 10_000),
		)

		It("is refused at 1 GiB, by the runner and by the manager, whose memory stays flat", func() {
			s.Promise(scene.Pipeline("render", "true"))
			requests := []*unstructured.Unstructured{s.Request("runner", "{}"), s.Request("whole", "{}"), s.Request("parts", "{}")}
			output := GinkgoT().TempDir()
			for i := range 1024 {
				file := filepath.Join(output, strconv.Itoa(i))
				Expect(errors.Join(os.WriteFile(file, nil, 0o600), os.Truncate(file, 1<<20))).To(Succeed())
			}
			run, whole, parts := runnerOf(requests[0], output), uploaderOf(requests[1]), uploaderOf(requests[2])
			staysFlat(func() {
				Expect(run()).To(Succeed())
				post(whole, streamed(zeros(1, 1<<30)))
				post(parts, streamed(zeros(1024, 1<<30)))
				for _, request := range requests {
					s.AwaitCause(request, api.PipelineFailedReason, tooLarge)
				}
			})
		})

		It("fits the manager's pod when several of 60 MiB come at once", func() {
			slow()
			useGit(s)
			s.Destination("dev")
			s.Promise(scene.Pipeline("render", "true"))
			output := GinkgoT().TempDir()
			writeNoise(filepath.Join(output, "noise"), 60<<20)
			count, err := strconv.Atoi(os.Getenv("TROTH_LIMITS_BURST"))
			if err != nil {
				count = 6
			}
			var requests []*unstructured.Unstructured
			var runners []func() error
			for i := range count {
				request := s.NewRequest("one", "{}")
				request.SetNamespace(fmt.Sprint(s.ID, i))
				s.Namespace(request.GetNamespace())
				s.Create(request)
				requests, runners = append(requests, request), append(runners, runnerOf(request, output))
			}
			var group errgroup.Group
			for _, run := range runners {
				group.Go(run)
			}
			Expect(group.Wait()).To(Succeed())
			for _, request := range requests {
				s.AwaitReady(request)
			}
			AddReportEntry("the manager's peak", fmt.Sprint(peak(), " MiB"))
		})
	})

	It("from the local executor is refused at 1 GiB with flat memory, and arrives byte for byte at 32 MiB", func() {
		startManager(cluster.ManagerOptions())
		s, git := cluster.NewScene()
		s.Destination("dev")
		s.Promise(scene.Pipeline("render", `seq "$(field lines)" >numbers; head -c "$(field zeros)" /dev/zero >zeros`))
		s.AwaitReady(s.Request("small", "{lines: 1, zeros: 0}"))
		staysFlat(func() { s.AwaitCause(s.Request("huge", "{lines: 1, zeros: 1G}"), api.PipelineFailedReason, tooLarge) })

		const lines = 4_400_000
		s.AwaitReady(s.Request("large", fmt.Sprintf("{lines: %d, zeros: 0}", lines)))
		var numbers []byte
		for line := range int64(lines) {
			numbers = append(strconv.AppendInt(numbers, line+1, 10), '\n')
		}
		Expect(len(numbers)).To(BeNumerically(">", 32<<20))
		Expect(digest(git.Files(), s.Folder("dev", "large", "render"))).To(Equal(digest(map[string][]byte{"numbers": numbers, "zeros": nil}, "")))
	})
})

func useGit(s *scene.Scene) (files func() map[string][]byte) {
	git := storeserver.StartGit()
	s.UseGit(git)
	return git.Files
}

func useBucket(s *scene.Scene) (files func() map[string][]byte) {
	bucket := storeserver.StartBucket()
	s.UseBucket(bucket)
	return bucket.Files
}

func noise(size int) []byte {
	content := make([]byte, size)
	_, _ = rand.Read(content)
	return content
}

func writeNoise(file string, size int) {
	GinkgoHelper()
	Expect(errors.Join(os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, noise(size), 0o600))).To(Succeed())
}

func filesIn(dir string) map[string][]byte {
	GinkgoHelper()
	files, folder := map[string][]byte{}, os.DirFS(dir)
	Expect(fs.WalkDir(folder, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[name], err = fs.ReadFile(folder, name)
		}
		return err
	})).To(Succeed())
	return files
}

// digest stands for the names and content of the files below prefix, so that a failure does not print them.
func digest(files map[string][]byte, prefix string) string {
	var sum [sha256.Size]byte
	count := 0
	for name, content := range files {
		if name, below := strings.CutPrefix(name, prefix); below {
			for i, b := range sha256.Sum256(bytes.Join([][]byte{[]byte(name), content}, []byte{0})) {
				sum[i] ^= b
			}
			count++
		}
	}
	return fmt.Sprintf("%d files, %x", count, sum)
}

// post sends what the runner would have refused. The manager hangs up on the rest, so its reply may be lost.
func post(as runner.Uploader, body io.Reader) {
	GinkgoHelper()
	roots := x509.NewCertPool()
	Expect(roots.AppendCertsFromPEM(as.Authority)).To(BeTrue())
	client := &http.Client{Timeout: deadline, Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, ServerName: runner.ServerName, MinVersion: tls.VersionTLS13}}}
	request := must(http.NewRequestWithContext(context.Background(), http.MethodPost, "https://"+as.Address+runner.UploadPath, body))
	request.Header.Set("Authorization", "Bearer "+string(must(os.ReadFile(as.TokenFile))))
	if reply, err := client.Do(request); err == nil {
		Expect(reply).To(HaveHTTPStatus(http.StatusNoContent))
		Expect(reply.Body.Close()).To(Succeed())
	}
}
