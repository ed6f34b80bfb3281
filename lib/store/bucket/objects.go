package bucket

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/minio/minio-go/v7"

	"github.com/troth-platform/troth/lib/store"
	"github.com/troth-platform/troth/lib/store/internal/remote"
)

const (
	maxObjectBytes = 256 << 20
	// maxListed bounds the keys below one folder.
	maxListed = 1_000_000
	// pageLength is the most keys that a server gives at once.
	pageLength = 1000
)

// object is what a listing tells of a file.
type object struct {
	// etag changes with the content, but cannot be computed from it: encrypted and multipart objects have no MD5 there.
	etag string
	size int64
}

// area is a folder, or one file.
type area struct {
	path  string
	isDir bool
	// most, if set, is the number of objects beyond which a folder is not worth listing.
	most int
}

var errNotWorthIt = errors.New("the folder is too large to list in passing")

func areasOf(dirs, files []string) []area {
	var areas []area
	for _, dir := range dirs {
		areas = append(areas, area{path: dir, isDir: true})
	}
	for _, file := range files {
		areas = append(areas, area{path: file})
	}
	return areas
}

// list gives all the objects in an area, or an error. It leaves out keys that
// are no valid path, such as the placeholders that consoles make for folders.
func (s *Store) list(ctx context.Context, where area) (map[string]object, error) {
	ctx, cancel := context.WithTimeout(ctx, remote.TransferTimeout)
	defer cancel()
	options := minio.ListObjectsOptions{Prefix: where.path, Recursive: where.isDir, FetchOwner: new(false)}
	if !where.isDir {
		// A key sorts before all others that start with it.
		options.MaxKeys = 1
	} else if where.path != "" {
		options.Prefix += "/"
	}
	if where.most > 0 {
		options.MaxKeys = min(where.most+1, pageLength)
	}
	objects, listed := map[string]object{}, 0
	for info := range s.client.ListObjectsIter(ctx, s.bucket, options) {
		if info.Err != nil {
			return nil, info.Err
		}
		if listed++; where.most > 0 && listed > where.most {
			return nil, errNotWorthIt
		} else if listed > maxListed {
			return nil, fmt.Errorf("the folder %q holds more than %d objects; give the state store a path of its own", where.path, maxListed)
		}
		if (where.isDir || info.Key == where.path) && store.ValidatePath(info.Key) == nil {
			objects[info.Key] = object{etag: info.ETag, size: info.Size}
		}
		if !where.isDir {
			break
		}
	}
	// A listing that is cancelled between pages ends as if it were complete.
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return objects, nil
}

// get gives an object's content, or fs.ErrNotExist.
func (s *Store) get(ctx context.Context, key string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, remote.TransferTimeout)
	defer cancel()
	body, info, _, err := s.client.GetObject(ctx, s.bucket, key, minio.GetObjectOptions{})
	if minio.ToErrorResponse(err).Code == minio.NoSuchKey {
		return nil, fs.ErrNotExist
	}
	if err != nil {
		return nil, err
	}
	defer body.Close()
	tooLarge := fmt.Errorf("%q has more than %d MiB; remove it", key, maxObjectBytes>>20)
	if info.Size > maxObjectBytes {
		return nil, tooLarge
	}
	// A server need not state the size.
	content := bytes.NewBuffer(make([]byte, 0, max(info.Size, 0)+bytes.MinRead))
	if _, err = content.ReadFrom(io.LimitReader(body, maxObjectBytes+1)); content.Len() > maxObjectBytes {
		return nil, tooLarge
	}
	return content.Bytes(), err
}

func (s *Store) put(ctx context.Context, key string, content []byte) (etag string, err error) {
	ctx, cancel := context.WithTimeout(ctx, remote.TransferTimeout)
	defer cancel()
	info, err := s.client.Client.PutObject(ctx, s.bucket, key, bytes.NewReader(content), int64(len(content)),
		minio.PutObjectOptions{DisableMultipart: true, SendContentMd5: true})
	return info.ETag, err
}

// remove deletes one object, since not every server can delete in bulk.
func (s *Store) remove(ctx context.Context, key string) error {
	ctx, cancel := context.WithTimeout(ctx, remote.AnswerTimeout)
	defer cancel()
	err := s.client.RemoveObject(ctx, s.bucket, key, minio.RemoveObjectOptions{})
	if minio.ToErrorResponse(err).Code == minio.NoSuchKey {
		return nil
	}
	return err
}
