package git

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
)

const (
	maxFetchBytes = 512 << 20
	// maxUpdateBytes is where fetching the commits since the known one gives way to fetching the tip afresh.
	maxUpdateBytes = 64 << 20
	// objectOverhead is the memory that an object takes beside its content.
	objectOverhead = 256
)

var errTooLarge = fmt.Errorf("the branch holds more than %d MiB; give the state store a branch of its own", maxFetchBytes>>20)

// rawObject is an object that is no delta.
type rawObject struct {
	kind    plumbing.ObjectType
	content []byte
}

func (o rawObject) encoded() plumbing.EncodedObject {
	var encoded plumbing.MemoryObject
	encoded.SetType(o.kind)
	_, _ = encoded.Write(o.content) // Memory takes all.
	return &encoded
}

// place names an object of a pack as a delta does: by its offset, or by its hash.
type place struct {
	offset int64
	hash   plumbing.Hash
}

type delta struct {
	offset  int64
	content []byte
}

// unpacker reads a pack. go-git's parser inflates an object, and applies a delta, before it can be told of their size.
type unpacker struct {
	room    int64
	objects map[plumbing.Hash]rawObject
	offsets map[int64]plumbing.Hash
	// waiting are the deltas whose base has yet to come.
	waiting map[place][]delta
}

// unpack gives the objects of a pack that is not thin, unless they take more than room bytes.
func unpack(pack io.Reader, room int64) (map[plumbing.Hash]rawObject, error) {
	u := unpacker{room: room, objects: map[plumbing.Hash]rawObject{}, offsets: map[int64]plumbing.Hash{}, waiting: map[place][]delta{}}
	scanner := packfile.NewScanner(pack)
	_, count, err := scanner.Header()
	for ; err == nil && count > 0; count-- {
		err = u.next(scanner)
	}
	if err == nil {
		_, err = scanner.Checksum()
	}
	switch {
	case errors.Is(err, io.EOF):
		return nil, io.ErrUnexpectedEOF
	case err != nil:
		return nil, err
	case len(u.waiting) > 0:
		return nil, packfile.ErrReferenceDeltaNotFound
	}
	return u.objects, nil
}

func (u *unpacker) spend(size int64) error {
	if size < 0 || size > u.room-objectOverhead {
		return errTooLarge
	}
	u.room -= size + objectOverhead
	return nil
}

func (u *unpacker) next(scanner *packfile.Scanner) error {
	header, err := scanner.NextObjectHeader()
	if err != nil {
		return err
	}
	if err := u.spend(header.Length); err != nil {
		return err
	}
	content := bytes.NewBuffer(make([]byte, 0, header.Length))
	if written, _, err := scanner.NextObject(content); err != nil {
		return err
	} else if written != header.Length {
		return packfile.ErrMalformedPackFile
	}
	if !header.Type.IsDelta() {
		return u.resolve(u.add(header.Offset, rawObject{header.Type, content.Bytes()}))
	}
	base := place{hash: header.Reference}
	if header.Type == plumbing.OFSDeltaObject {
		base = place{offset: header.OffsetReference}
	}
	u.waiting[base] = append(u.waiting[base], delta{header.Offset, content.Bytes()})
	return u.resolve([]place{base})
}

// add gives the names by which deltas may refer to the object.
func (u *unpacker) add(offset int64, object rawObject) []place {
	hash := plumbing.ComputeHash(object.kind, object.content)
	u.objects[hash], u.offsets[offset] = object, hash
	return []place{{offset: offset}, {hash: hash}}
}

// resolve applies the deltas that wait for bases which have come, and then those that wait for the results.
func (u *unpacker) resolve(bases []place) error {
	for ; len(bases) > 0; bases = bases[1:] {
		hash := bases[0].hash
		if hash.IsZero() {
			hash = u.offsets[bases[0].offset]
		}
		base, known := u.objects[hash]
		if !known {
			continue
		}
		deltas := u.waiting[bases[0]]
		delete(u.waiting, bases[0])
		for _, d := range deltas {
			// A delta starts with the sizes of its base and of its result.
			_, skip := binary.Uvarint(d.content)
			size, read := binary.Uvarint(d.content[max(skip, 0):])
			if skip <= 0 || read <= 0 {
				return packfile.ErrInvalidDelta
			}
			if err := u.spend(int64(min(size, maxFetchBytes))); err != nil { //nolint:gosec // It is capped.
				return err
			}
			content, err := packfile.PatchDelta(base.content, d.content)
			if err != nil {
				return err
			}
			// The result may have grown to twice its length.
			bases = append(bases, u.add(d.offset, rawObject{base.kind, bytes.Clone(content)})...)
		}
	}
	return nil
}
