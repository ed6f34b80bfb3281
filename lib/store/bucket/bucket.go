// Package bucket keeps a state store in an S3-compatible bucket. It uses only
// calls that every such server has.
package bucket

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/fence"
	"github.com/troth-platform/troth/lib/store"
	"github.com/troth-platform/troth/lib/store/internal/remote"
)

// triesPerRequest rides out a throttled request. Longer failures are for the caller to report and retry.
const triesPerRequest = 3

// Store is one bucket. It is safe for concurrent use.
type Store struct {
	client           minio.Core
	bucket, endpoint string
	// whose names the credentials in advice.
	whose string
	// probe is the key to which Check starts an upload.
	probe string
	memo  memo
}

var (
	_ store.Backend = (*Store)(nil)
	_ store.Reader  = (*Store)(nil)
)

// Open checks a store's spec and the data of its Secret, and contacts nothing.
// The paths given to the Store start at the bucket's root. spec.path says only
// where Check tries its rights, which may be limited to that folder.
func Open(spec api.BucketStateStoreSpec, secret map[string][]byte) (*Store, error) {
	if err := s3utils.CheckValidBucketName(spec.BucketName); err != nil {
		return nil, fmt.Errorf("spec.bucketName %q is not valid (%w); name a bucket that exists", spec.BucketName, err)
	}
	keys := remote.Secret(secret)
	transport, err := remote.Transport(keys, false)
	if err != nil {
		return nil, err
	}
	transport.ResponseHeaderTimeout = remote.AnswerTimeout
	// An object must arrive as it was stored, whatever its Content-Encoding.
	transport.DisableCompression = true

	identity, whose := credentials.NewStaticV4(keys.Get("accessKeyID"), keys.Get("secretAccessKey"), ""), "the Secret's accessKeyID and secretAccessKey"
	if spec.AuthMethod == api.AuthIAM {
		whose = "the AWS role"
		identity, err = ambient(transport)
	} else {
		err = keys.Require(api.AuthAccessKey, "accessKeyID", "secretAccessKey")
	}
	if err != nil {
		return nil, err
	}
	client, err := minio.NewCore(spec.Endpoint, &minio.Options{
		Creds:      identity,
		Secure:     !spec.Insecure,
		Transport:  fence.Fence(fence.Pass).Guard(transport),
		MaxRetries: triesPerRequest,
	})
	// The endpoint is not quoted, since it may hold credentials.
	if err != nil || strings.ContainsAny(spec.Endpoint, "@?#") {
		return nil, errors.New("spec.endpoint must be host or host:port, with no scheme, path or credentials; set spec.insecure for plain HTTP")
	}
	client.SetS3EnableDualstack(spec.UseDualStack)
	return &Store{
		client:   *client,
		bucket:   spec.BucketName,
		endpoint: spec.Endpoint,
		whose:    whose,
		probe:    path.Join("/", spec.Path, "troth-write-check")[1:],
	}, nil
}

// Check starts an upload and abandons it, which leaves no object.
func (s *Store) Check(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, remote.AnswerTimeout)
	defer cancel()
	id, err := s.client.NewMultipartUpload(ctx, s.bucket, s.probe, minio.PutObjectOptions{})
	if err == nil {
		err = s.client.AbortMultipartUpload(ctx, s.bucket, s.probe, id)
	}
	if err != nil {
		return s.explain(err)
	}
	return nil
}

// explain leaves out the server's own message, which may hold request ids or the access key.
func (s *Store) explain(err error) error {
	answer, ok := errors.AsType[minio.ErrorResponse](err)
	if !ok {
		return fmt.Errorf("bucket %s at %s: %w", s.bucket, s.endpoint, remote.Explain(err))
	}
	advice := "check the server, spec.endpoint and spec.insecure"
	switch answer.Code {
	case minio.NoSuchBucket:
		advice = "create the bucket, or correct spec.bucketName"
	case "InvalidAccessKeyId", "SignatureDoesNotMatch":
		advice = "authentication failed, so check " + s.whose
	case minio.AccessDenied:
		advice = "check that " + s.whose + " is valid and has the rights for this folder"
	}
	return fmt.Errorf("bucket %s at %s: the server answered %d %.64s; %s", s.bucket, s.endpoint, answer.StatusCode, answer.Code, advice)
}

// refused tells whether the server objected to a request, as opposed to failing or being too busy for it.
func refused(err error) bool {
	answer, ok := errors.AsType[minio.ErrorResponse](err)
	return ok && answer.StatusCode/100 == 4 && answer.StatusCode != http.StatusTooManyRequests &&
		answer.StatusCode != http.StatusRequestTimeout && answer.Code != "RequestTimeout"
}
