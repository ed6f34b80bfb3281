package storeserver

import (
	"context"
	"io"

	"github.com/minio/minio-go/v7"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

// File gives the content of one object, or nil if there is none.
func (b *Bucket) File(key string) []byte {
	GinkgoHelper()
	body, _, _, err := minio.Core{Client: b.minio.client}.GetObject(context.Background(), b.Spec.BucketName, key, minio.GetObjectOptions{})
	if minio.ToErrorResponse(err).Code == minio.NoSuchKey {
		return nil
	}
	Expect(err).NotTo(HaveOccurred())
	defer body.Close()
	content, err := io.ReadAll(body)
	Expect(err).NotTo(HaveOccurred())
	return content
}
