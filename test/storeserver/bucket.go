package storeserver

import (
	"bytes"
	"context"
	"crypto/rand"
	"io"
	"log"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/programs"
)

// Bucket is a bucket in MinIO that starts empty and is served over HTTPS. Its methods also work while it is down.
type Bucket struct {
	front
	// Spec reaches the bucket once its SecretRef names a Secret that holds Secret.
	Spec   api.BucketStateStoreSpec
	Secret map[string][]byte

	minio *minioServer
}

type minioServer struct {
	client               *minio.Client
	accessKey, secretKey string
}

// StartBucket starts MinIO with one bucket.
func StartBucket(options ...Option) *Bucket {
	GinkgoHelper()
	return startMinIO(options).newBucket(options)
}

// Another makes a further bucket, with an address of its own, and is quicker than starting MinIO again.
func (b *Bucket) Another(options ...Option) *Bucket {
	GinkgoHelper()
	return b.minio.newBucket(options)
}

func startMinIO(options []Option) *minioServer {
	GinkgoHelper()
	program, dir := find(programs.MinIO), tempDir(options)
	server := &minioServer{accessKey: rand.Text()[:20], secretKey: rand.Text()}
	// MinIO cannot be handed a socket, so another process may take its port first.
	for range 5 {
		if server.start(program, dir, options) {
			return server
		}
	}
	Fail("MinIO keeps exiting; see its output")
	return nil
}

func (m *minioServer) start(program, dir string, options []Option) (running bool) {
	GinkgoHelper()
	listener := listen(nil)
	address := listener.Addr().String()
	Expect(listener.Close()).To(Succeed())

	cmd := exec.Command(program, "server", "--quiet", "--address", address, "--certs-dir", filepath.Join(dir, "certs"), filepath.Join(dir, "data"))
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "MINIO_ROOT_USER=" + m.accessKey, "MINIO_ROOT_PASSWORD=" + m.secretKey,
		"MINIO_BROWSER=off", "MINIO_UPDATE=off", "MINIO_CI_CD=on",
	}
	cmd.Stdout, cmd.Stderr = GinkgoWriter, GinkgoWriter
	Expect(cmd.Start()).To(Succeed())
	alive, exited := context.WithCancel(context.Background())
	go func() {
		defer exited()
		_ = cmd.Wait()
	}()
	choose(options).cleanup(func() {
		_ = cmd.Process.Kill()
		<-alive.Done()
	})

	var err error
	m.client, err = minio.New(address, &minio.Options{Creds: credentials.NewStaticV4(m.accessKey, m.secretKey, ""), MaxRetries: 1})
	Expect(err).NotTo(HaveOccurred())
	Eventually(func() error {
		ctx, cancel := context.WithTimeout(alive, 10*time.Second)
		defer cancel()
		_, err := m.client.ListBuckets(ctx)
		if running = alive.Err() == nil; running {
			return err
		}
		return nil
	}, 2*time.Minute, 50*time.Millisecond).Should(Succeed())
	return running
}

func (m *minioServer) newBucket(options []Option) *Bucket {
	GinkgoHelper()
	b := &Bucket{minio: m}
	b.Spec.BucketName, b.Spec.AuthMethod = "state-"+strings.ToLower(rand.Text()[:8]), api.AuthAccessKey
	Expect(m.client.MakeBucket(context.Background(), b.Spec.BucketName, minio.MakeBucketOptions{})).To(Succeed())

	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: m.client.EndpointURL().Host})
	proxy.ErrorLog = log.New(GinkgoWriter, "", 0)
	address, authority := b.serveHTTPS(proxy, options)
	b.Spec.Endpoint = address
	b.Secret = map[string][]byte{"accessKeyID": []byte(m.accessKey), "secretAccessKey": []byte(m.secretKey), "ca.crt": authority}
	return b
}

// Files gives the content of every object.
func (b *Bucket) Files() map[string][]byte {
	GinkgoHelper()
	ctx, client := context.Background(), minio.Core{Client: b.minio.client}
	files := map[string][]byte{}
	for info := range client.ListObjectsIter(ctx, b.Spec.BucketName, minio.ListObjectsOptions{Recursive: true}) {
		Expect(info.Err).NotTo(HaveOccurred())
		body, _, _, err := client.GetObject(ctx, b.Spec.BucketName, info.Key, minio.GetObjectOptions{})
		if minio.ToErrorResponse(err).Code == minio.NoSuchKey {
			continue
		}
		Expect(err).NotTo(HaveOccurred())
		files[info.Key], err = io.ReadAll(body)
		Expect(err).NotTo(HaveOccurred())
		Expect(body.Close()).To(Succeed())
	}
	return files
}

// Edit writes objects as someone else would. A nil content deletes the object.
func (b *Bucket) Edit(files map[string][]byte) {
	GinkgoHelper()
	ctx, client := context.Background(), b.minio.client
	for key, content := range files {
		if content == nil {
			Expect(client.RemoveObject(ctx, b.Spec.BucketName, key, minio.RemoveObjectOptions{})).To(Succeed())
		} else {
			Expect(client.PutObject(ctx, b.Spec.BucketName, key, bytes.NewReader(content), int64(len(content)), minio.PutObjectOptions{})).Error().NotTo(HaveOccurred())
		}
	}
}
