package answer

import (
	"bytes"
	"crypto/ecdh"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"slices"

	"golang.org/x/crypto/nacl/box"

	"github.com/troth-platform/troth/lib/names"
	"github.com/troth-platform/troth/lib/seal"
)

const keyBytes = 32

// Place is where a value belongs. A sealed value that is copied to another does not open.
type Place struct {
	// Placement is the placement's id.
	Placement            string
	Namespace, Name, Key string
}

func (p Place) prefix() []byte { return []byte(names.ID(p.Placement, p.Namespace, p.Name, p.Key)) }

func keyPair(key seal.Key) (public, private *[keyBytes]byte) {
	material := key.Derive("answers")
	pair, _ := ecdh.X25519().NewPrivateKey(material) // Any 32 bytes are a key.
	return (*[keyBytes]byte)(pair.PublicKey().Bytes()), (*[keyBytes]byte)(material)
}

// Recipient is the public key with which agents seal values for a platform key.
func Recipient(key seal.Key) string {
	public, _ := keyPair(key)
	return base64.StdEncoding.EncodeToString(public[:])
}

// Sealer puts values in NaCl sealed boxes. One Sealer gives the same bytes for the same value, so that a report
// changes only when a value does. Its random seed keeps a reader of reports from testing guesses.
type Sealer struct{ seed []byte }

// NewSealer draws a seed.
func NewSealer() Sealer { return Sealer{[]byte(rand.Text())} }

// Seal hides a value from all but the platform that recipient stands for.
func (s Sealer) Seal(recipient string, at Place, value []byte) ([]byte, error) {
	public, err := base64.StdEncoding.DecodeString(recipient)
	if err != nil || len(public) != keyBytes {
		return nil, errors.New("the placement's index has no key to encrypt a Secret's values with; upgrade the manager")
	}
	message := slices.Concat(at.prefix(), value)
	ephemeral := hmac.New(sha256.New, s.seed)
	ephemeral.Write(public)
	ephemeral.Write(message)
	return box.SealAnonymous(nil, message, (*[keyBytes]byte)(public), bytes.NewReader(ephemeral.Sum(nil)))
}

// Open gives back a value that was sealed for one of keys, at this place.
func Open(keys seal.Keys, at Place, sealed []byte) (value []byte, opened bool) {
	for _, key := range slices.Backward(keys) {
		public, private := keyPair(key)
		if message, ok := box.OpenAnonymous(nil, sealed, public, private); ok && bytes.HasPrefix(message, at.prefix()) {
			return message[len(at.prefix()):], true
		}
	}
	return nil, false
}
