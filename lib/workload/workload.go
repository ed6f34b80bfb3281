// Package workload stores files in a Work and reads them back: inline when they
// are small, as Kratix does, and in Chunk objects when they are not.
// Files that hold Secrets are sealed.
package workload

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/semaphore"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	troth "github.com/troth-platform/troth/api/troth/v1alpha1"
	"github.com/troth-platform/troth/lib/archive"
	"github.com/troth-platform/troth/lib/layout"
	"github.com/troth-platform/troth/lib/manifest"
	"github.com/troth-platform/troth/lib/names"
	"github.com/troth-platform/troth/lib/store"
)

const (
	// InlineBytes bounds the encoded files inside one Work, well below etcd's limit on an object.
	InlineBytes = 512 << 10
	// chunkBytes becomes 1 MiB in base64.
	chunkBytes = 768 << 10
	// maxChunks hold the largest archive.
	maxChunks = 256
	// largeBytes is the size above which a group is unpacked in its turn, of maxLargeReads at once.
	largeBytes    = 4 << 20
	maxLargeReads = 2
	// entryBytes is the JSON around one inline file.
	entryBytes = 32
)

// largeReads belongs to the process, as its memory does. After a restart every placement is read at once.
var largeReads = semaphore.NewWeighted(maxLargeReads)

// Packer fills the groups of one Work.
type Packer struct {
	// Work is the Work's namespace and name.
	Work client.ObjectKey
	// Chunks must be created before the Work refers to them.
	Chunks []troth.Chunk
	inline int
}

// Pack puts files into group.
func (p *Packer) Pack(group *api.WorkloadGroup, files map[string][]byte) error {
	workloads, size := encode(files, InlineBytes-p.inline)
	if workloads != nil || len(files) == 0 {
		group.Workloads = workloads
		p.inline += size
		return nil
	}
	return p.chunk(group, files)
}

func (p *Packer) chunk(group *api.WorkloadGroup, files map[string][]byte) error {
	packed, err := archive.Pack(files)
	if err != nil {
		return err
	}
	for data := range slices.Chunk(packed, chunkBytes) {
		name := names.ID(p.Work.Name, string(data))
		group.Chunks = append(group.Chunks, name)
		p.Chunks = append(p.Chunks, troth.Chunk{
			ObjectMeta: metav1.ObjectMeta{Namespace: p.Work.Namespace, Name: name, Labels: map[string]string{api.WorkLabel: names.Label(p.Work.Name)}},
			Data:       data,
		})
	}
	return nil
}

// encode gives nil if the files need more than limit bytes.
func encode(files map[string][]byte, limit int) (workloads []api.Workload, size int) {
	packed := trial{limit: limit}
	compressed := gzip.NewWriter(&packed)
	for _, name := range layout.InWalkOrder(files) {
		packed.Reset()
		compressed.Reset(&packed)
		// A write fails only past the limit, which the size then shows.
		_, _ = compressed.Write(files[name])
		_ = compressed.Close()
		size += entryBytes + len(name) + base64.StdEncoding.EncodedLen(packed.Len())
		if size > limit {
			return nil, 0
		}
		workloads = append(workloads, api.Workload{Filepath: name, Content: base64.StdEncoding.EncodeToString(packed.Bytes())})
	}
	return workloads, size
}

// trial is a buffer that stops the compression of a file once it is clear that it will not fit.
type trial struct {
	bytes.Buffer
	limit int
}

func (t *trial) Write(p []byte) (int, error) {
	if t.Len() > t.limit {
		return 0, io.ErrShortBuffer
	}
	return t.Buffer.Write(p)
}

// Fingerprint changes whenever a group's files do, and costs no decoding.
func Fingerprint(group *api.WorkloadGroup) string {
	parts := slices.Concat(group.Chunks, group.Keep)
	for _, file := range group.Workloads {
		parts = append(parts, file.Filepath, file.Content)
	}
	return names.ID(parts...)
}

// Unpack gives the files of a group in namespace, unsealed and all with valid paths.
func Unpack(ctx context.Context, live client.Reader, namespace string, group *api.WorkloadGroup) (map[string][]byte, error) {
	files, err := UnpackSealed(ctx, live, namespace, group)
	if err == nil {
		err = unseal(ctx, live, namespace, files)
	}
	if err != nil {
		return nil, err
	}
	return files, nil
}

// Delivered is Unpack for a Destination, which gets the objects to keep marked as such.
func Delivered(ctx context.Context, live client.Reader, namespace string, group *api.WorkloadGroup) (map[string][]byte, error) {
	files, err := Unpack(ctx, live, namespace, group)
	if err != nil {
		return nil, err
	}
	return manifest.MarkKept(files, group.Keep)
}

// UnpackSealed is Unpack for a reader with no right to the platform's keys. Files that hold Secrets stay sealed.
func UnpackSealed(ctx context.Context, live client.Reader, namespace string, group *api.WorkloadGroup) (map[string][]byte, error) {
	files, err := unpackChunks(ctx, live, namespace, group.Chunks)
	if err != nil {
		return nil, err
	}
	var budget archive.Budget
	for _, content := range files {
		_ = budget.Spend(int64(len(content))) // They were read within it.
	}
	for _, file := range group.Workloads {
		content, err := decode(file.Content, &budget)
		if errors.Is(err, archive.ErrTooLarge) {
			return nil, fmt.Errorf("reading %q: %w", file.Filepath, err)
		}
		if err != nil {
			return nil, fmt.Errorf("reading %q, whose content must be gzip and then base64: %w", file.Filepath, err)
		}
		files[file.Filepath] = content
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if err := store.ValidatePath(name); err != nil {
			return nil, err
		}
	}
	return files, nil
}

func unpackChunks(ctx context.Context, reader client.Reader, namespace string, chunks []string) (map[string][]byte, error) {
	if len(chunks) == 0 {
		return map[string][]byte{}, nil
	}
	if len(chunks) > maxChunks {
		return nil, fmt.Errorf("%w: more than %d Chunks in a group", archive.ErrTooLarge, maxChunks)
	}
	admitted := false
	defer func() {
		if admitted {
			largeReads.Release(1)
		}
	}()
	admit := func(size int64) (err error) {
		if size > largeBytes && !admitted {
			err = largeReads.Acquire(ctx, 1)
			admitted = err == nil
		}
		return err
	}
	return archive.ReadAdmitted(&chunkReader{names: chunks, get: func(name string) ([]byte, error) {
		var chunk troth.Chunk
		if err := reader.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &chunk); err != nil {
			return nil, fmt.Errorf("reading a Chunk; if it is lost, run the pipeline again: %w", err)
		}
		return chunk.Data, nil
	}}, admit)
}

// chunkReader holds one Chunk at a time, however many a Work lists.
type chunkReader struct {
	names []string
	get   func(name string) ([]byte, error)
	data  []byte
}

func (c *chunkReader) Read(p []byte) (n int, err error) {
	for len(c.data) == 0 {
		if len(c.names) == 0 {
			return 0, io.EOF
		}
		if c.data, err = c.get(c.names[0]); err != nil {
			return 0, err
		}
		c.names = c.names[1:]
	}
	n = copy(p, c.data)
	c.data = c.data[n:]
	return n, nil
}

func decode(encoded string, budget *archive.Budget) ([]byte, error) {
	compressed, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(encoded)))
	if err != nil {
		return nil, err
	}
	content, err := io.ReadAll(io.LimitReader(compressed, budget.Left()+1))
	if err != nil {
		return nil, err
	}
	return content, budget.Spend(int64(len(content)))
}
