package git

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
	"github.com/go-git/go-git/v5/plumbing/hash"
)

const (
	// minDeltaEntries is the length from which a folder's list is sent as a change to the one before.
	minDeltaEntries = 32
	// minCompressedBytes is the size below which compressing costs more than it saves.
	minCompressedBytes = 256
)

// packer writes the pack of a push. go-git's encoder cannot refer to an object that only the server has.
type packer struct {
	// thin allows such references.
	thin bool
	// packed has the objects that need not be added.
	packed map[plumbing.Hash]bool
	count  uint32
	body   bytes.Buffer
}

func newPacker(thin bool) *packer { return &packer{thin: thin, packed: map[plumbing.Hash]bool{}} }

func compressors(level int) *sync.Pool {
	return &sync.Pool{New: func() any {
		writer, _ := zlib.NewWriterLevel(nil, level) // The level is valid.
		return writer
	}}
}

// The default level clears large tables for each object.
var storing, compressing = compressors(zlib.NoCompression), compressors(zlib.BestSpeed)

func (p *packer) add(kind plumbing.ObjectType, id plumbing.Hash, content []byte) {
	p.write(id, kind, nil, content)
}

// addTree packs a folder's list, and gives its hash. before, which may be nil, is the folder that the server has in its place.
func (p *packer) addTree(entries []entry, before *node) plumbing.Hash {
	content := encodeTree(entries)
	id := plumbing.ComputeHash(plumbing.TreeObject, content)
	if before != nil && before.hash == id {
		return id
	}
	if p.thin && len(entries) >= minDeltaEntries && before != nil && !p.packed[id] {
		// Someone else may have spelt the list differently.
		if base := encodeTree(before.entries); plumbing.ComputeHash(plumbing.TreeObject, base) == before.hash {
			if delta := packfile.DiffDelta(base, content); len(delta) < len(content) {
				p.write(id, plumbing.REFDeltaObject, before.hash[:], delta)
				// A pack that held the base too could make a circle of deltas.
				p.packed[before.hash] = true
				return id
			}
		}
	}
	p.add(plumbing.TreeObject, id, content)
	return id
}

func (p *packer) write(id plumbing.Hash, kind plumbing.ObjectType, base, data []byte) {
	if p.packed[id] {
		return
	}
	p.packed[id] = true
	p.count++
	header := []byte{byte(kind)<<4 | byte(len(data)&15)} //nolint:gosec // Both fit.
	if rest := uint64(len(data)) >> 4; rest > 0 {
		header[0] |= 0x80
		header = binary.AppendUvarint(header, rest)
	}
	p.body.Write(header)
	p.body.Write(base)

	pool := compressing
	if len(data) < minCompressedBytes {
		pool = storing
	}
	compressor := pool.Get().(*zlib.Writer)
	defer pool.Put(compressor)
	compressor.Reset(&p.body)
	_, _ = compressor.Write(data) // Memory takes all.
	_ = compressor.Close()
	// Or the pool would keep the pack.
	compressor.Reset(nil)
}

// appendTo puts the finished pack after a request.
func (p *packer) appendTo(request []byte) []byte {
	header := binary.BigEndian.AppendUint32([]byte("PACK\x00\x00\x00\x02"), p.count)
	sum := hash.New(hash.CryptoType)
	_, _ = sum.Write(header)
	_, _ = sum.Write(p.body.Bytes())
	return slices.Concat(request, header, p.body.Bytes(), sum.Sum(nil))
}

func encodeTree(entries []entry) []byte {
	if !slices.IsSortedFunc(entries, inGitOrder) {
		entries = slices.Clone(entries)
		slices.SortFunc(entries, inGitOrder)
	}
	size := 0
	for _, e := range entries {
		size += len("100644 \x00") + len(e.name) + hash.Size
	}
	content := make([]byte, 0, size)
	for _, e := range entries {
		content = append(strconv.AppendUint(content, uint64(e.node.mode), 8), ' ')
		content = append(append(append(content, e.name...), 0), e.node.hash[:]...)
	}
	return content
}

// inGitOrder compares a folder's name as if it ended in a slash.
func inGitOrder(a, b entry) int {
	shared := min(len(a.name), len(b.name))
	if order := strings.Compare(a.name[:shared], b.name[:shared]); order != 0 {
		return order
	}
	return a.byteAt(shared) - b.byteAt(shared)
}

func (e entry) byteAt(i int) int {
	switch {
	case i < len(e.name):
		return int(e.name[i])
	case e.node.isDir():
		return '/'
	}
	return 0
}
