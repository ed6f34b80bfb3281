package git

import (
	"bytes"
	"compress/zlib"
	"context"
	"crypto/ed25519"
	"crypto/sha1" //nolint:gosec // Git's checksum.
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/storage/memory"
	. "github.com/onsi/gomega"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

// packed is an object as a pack holds it. A delta has base, and size is what the header claims.
type packed struct {
	kind          plumbing.ObjectType
	base, content []byte
	size          int64
}

func whole(kind plumbing.ObjectType, content []byte) packed {
	return packed{kind: kind, content: content, size: int64(len(content))}
}

func (p packed) hash() plumbing.Hash { return plumbing.ComputeHash(p.kind, p.content) }

func (p packed) patched(delta []byte) packed {
	base := p.hash()
	return packed{kind: plumbing.REFDeltaObject, base: base[:], content: delta, size: int64(len(delta))}
}

func packOf(objects ...packed) []byte {
	pack := bytes.NewBuffer(binary.BigEndian.AppendUint32([]byte("PACK\x00\x00\x00\x02"), uint32(len(objects)))) //nolint:gosec // They are few.
	for _, object := range objects {
		pack.WriteByte(0x80 | byte(object.kind)<<4 | byte(object.size&15)) //nolint:gosec // Both fit.
		pack.Write(binary.AppendUvarint(nil, uint64(object.size>>4)))      //nolint:gosec // No size is negative.
		pack.Write(object.base)
		compressed, _ := zlib.NewWriterLevel(pack, zlib.NoCompression)
		_, _ = compressed.Write(object.content)
		_ = compressed.Close()
	}
	sum := sha1.Sum(pack.Bytes()) //nolint:gosec // Git's checksum.
	return append(pack.Bytes(), sum[:]...)
}

func treeOf(mode string, child packed, names ...string) packed {
	var content []byte
	hash := child.hash()
	for _, name := range names {
		content = append(fmt.Appendf(content, "%s %s\x00", mode, name), hash[:]...)
	}
	return whole(plumbing.TreeObject, content)
}

func packet(text string) string { return fmt.Sprintf("%04x%s", len(text)+4, text) }

// recording is a server that says the same whatever it is asked.
type recording string

type playback struct{ io.Reader }

func (r recording) connect(context.Context, string) (connection, error) {
	return playback{strings.NewReader(string(r))}, nil
}
func (playback) send(context.Context, []byte) error { return nil }
func (playback) close()                             {}

func (r recording) store() *Store {
	return &Store{server: r, name: "recording", branch: "refs/heads/main", answerTimeout: time.Minute}
}

// serving is a server whose branch has the tree root.
func serving(root packed, others ...packed) recording {
	tip := whole(plumbing.CommitObject, fmt.Appendf(nil, "tree %s\nauthor a <a> 0 +0000\ncommitter a <a> 0 +0000\n\nm", root.hash()))
	return recording(packet(tip.hash().String()+" refs/heads/main\x00ofs-delta\n") + "0000" + packet("NAK\n") + string(packOf(append(others, root, tip)...)))
}

// FuzzFetch checks that a damaged answer never passes for a commit with other files, from which a worker would prune.
func FuzzFetch(f *testing.F) {
	blob := whole(plumbing.BlobObject, []byte("content"))
	folder := treeOf("100644", blob, "a", "b")
	intact := serving(treeOf("40000", folder, "dir"), folder, blob)
	f.Add(string(intact))
	f.Fuzz(func(t *testing.T, answer string) {
		g := NewWithT(t)
		snapshot, err := recording(answer).store().Snapshot(t.Context(), "")
		if answer == string(intact) {
			g.Expect(err).NotTo(HaveOccurred())
		}
		if err != nil || snapshot.Revision() == "" {
			return
		}
		g.Expect(snapshot.Files()).To(HaveLen(2))
		g.Expect(snapshot.Read(t.Context(), "dir/a")).To(Equal(blob.content))
		g.Expect(snapshot.Read(t.Context(), "dir/b")).To(Equal(blob.content))
	})
}

// FuzzPushReport checks that a push counts only if the server said that it was stored and taken.
func FuzzPushReport(f *testing.F) {
	f.Add(packet("unpack ok\n") + packet("ok refs/heads/main\n") + "0000")
	f.Add(packet("unpack ok\n") + packet("ng refs/heads/main hook declined\n") + "0000")
	f.Add(packet("unpack ok\n") + packet("ok refs/heads/mail\n") + "0000")
	f.Add(packet("unpack full\n") + "0000")
	f.Fuzz(func(t *testing.T, report string) {
		g := NewWithT(t)
		tip := whole(plumbing.CommitObject, nil).hash()
		x, err := recording(packet(tip.String()+" refs/heads/main\x00report-status\n")+"0000"+report).store().open(t.Context(), receivePack)
		g.Expect(err).NotTo(HaveOccurred())
		defer x.close()
		if x.push(&packp.Command{Name: "refs/heads/main", Old: tip, New: plumbing.Hash{1}}, newPacker(true)) == nil {
			g.Expect(report).To(And(ContainSubstring("unpack ok"), ContainSubstring(" refs/heads/main")))
		}
	})
}

// FuzzUnpack compares with go-git's parser, for any delta, before or after its base.
func FuzzUnpack(f *testing.F) {
	base := []byte(strings.Repeat("a line of text\n", 4))
	f.Add(base, packfile.DiffDelta(base, append([]byte("new "), base...)), false)
	f.Add(base, packfile.DiffDelta(base, base[:40]), true)
	f.Fuzz(func(t *testing.T, base, delta []byte, deltaFirst bool) {
		g := NewWithT(t)
		blob := whole(plumbing.BlobObject, base)
		objects := []packed{blob, blob.patched(delta)}
		inOrder := packOf(objects...)
		if deltaFirst {
			slices.Reverse(objects)
		}
		ours, err := unpack(bytes.NewReader(packOf(objects...)), 1<<20)
		if _, patchErr := packfile.PatchDelta(base, delta); err != nil {
			// go-git takes a size that is cut short or overflows, which Git never writes.
			_, first := binary.Uvarint(delta)
			if _, second := binary.Uvarint(delta[max(first, 0):]); patchErr == nil && first > 0 && second > 0 {
				g.Expect(err).To(MatchError(errTooLarge))
			}
			return
		}
		theirs := memory.NewStorage()
		g.Expect(packfile.UpdateObjectStorage(theirs, bytes.NewReader(inOrder))).To(Succeed())
		g.Expect(ours).To(HaveLen(len(theirs.Objects)))
		for hash := range theirs.Objects {
			g.Expect(ours).To(HaveKey(hash))
		}
	})
}

// FuzzKnownHosts checks that a key is trusted for a host only if the SSH library's own matcher would trust it.
func FuzzKnownHosts(f *testing.F) {
	for _, seed := range []string{"git.example.com", "*.example.com,!git.*", "g?t.*", "[git.example.com]:22", knownhosts.HashHostname("git.example.com"), `gi\t.example.com`} {
		f.Add(seed)
	}
	key, err := ssh.NewPublicKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)).Public())
	if err != nil {
		f.Fatal(err)
	}
	file := filepath.Join(f.TempDir(), "known_hosts")
	f.Fuzz(func(t *testing.T, patterns string) {
		g := NewWithT(t)
		const address = "git.example.com:22"
		// OpenSSH ignores case, and lets a * at the end match nothing. The library does neither.
		if strings.ContainsFunc(patterns, unicode.IsSpace) || strings.HasSuffix(patterns, "*") || strings.Contains(patterns, "*,") || patterns != strings.ToLower(patterns) && !strings.HasPrefix(patterns, "|1|") {
			return
		}
		line := patterns + " " + string(ssh.MarshalAuthorizedKey(key))
		if _, err := knownKeys(line, address); err != nil {
			return
		}
		g.Expect(os.WriteFile(file, []byte(line), 0o600)).To(Succeed())
		if theirs, err := knownhosts.New(file); err == nil {
			g.Expect(theirs(address, &net.TCPAddr{}, key)).To(Succeed())
		}
	})
}
