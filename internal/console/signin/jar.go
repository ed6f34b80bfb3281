package signin

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	sessionCookie = "troth-session"
	attemptCookie = "troth-attempt-"
	minKeyBytes   = 16
	// A browser keeps 4,096 bytes of a cookie, and a token with many groups is larger.
	pieceBytes = 3800
	maxPieces  = 6
)

// jar keeps values in cookies that only it can read or make.
type jar struct {
	sealer cipher.AEAD
	secure bool
}

func newJar(key []byte, secure bool) (*jar, error) {
	if len(key) == 0 {
		key = []byte(rand.Text())
	}
	sum := sha256.Sum256(key)
	block, err := aes.NewCipher(sum[:])
	if err != nil {
		return nil, err
	}
	sealer, err := cipher.NewGCMWithRandomNonce(block)
	return &jar{sealer: sealer, secure: secure}, err
}

// nameOf uses the prefix with which a browser lets no other host of the domain set the cookie.
func (j *jar) nameOf(name string, piece int) string {
	if j.secure {
		name = "__Host-" + name
	}
	return name + "." + strconv.Itoa(piece)
}

func (j *jar) set(w http.ResponseWriter, name, value string, maxAge int) {
	http.SetCookie(w, &http.Cookie{Name: name, Value: value, Path: "/", MaxAge: maxAge, HttpOnly: true, Secure: j.secure, SameSite: http.SameSiteLaxMode}) //nolint:gosec // Only localhost goes without Secure.
}

func (j *jar) put(w http.ResponseWriter, r *http.Request, name string, value any, until time.Time) error {
	plain, err := json.Marshal(value)
	if err != nil {
		return err
	}
	pieces := slices.Collect(slices.Chunk(base64.RawURLEncoding.AppendEncode(nil, j.sealer.Seal(nil, nil, plain, []byte(name))), pieceBytes))
	if len(pieces) > maxPieces {
		return fmt.Errorf("the provider's tokens need more than %d cookies; have it put fewer groups in them", maxPieces)
	}
	for i, piece := range pieces {
		j.set(w, j.nameOf(name, i), string(piece), int(time.Until(until).Seconds())+1)
	}
	j.drop(w, r, name, len(pieces))
	return nil
}

func (j *jar) get(r *http.Request, name string, into any) bool {
	var encoded strings.Builder
	for i := range maxPieces {
		if piece, err := r.Cookie(j.nameOf(name, i)); err == nil {
			encoded.WriteString(piece.Value)
		}
	}
	sealed, err := base64.RawURLEncoding.DecodeString(encoded.String())
	if err != nil {
		return false
	}
	plain, err := j.sealer.Open(nil, nil, sealed, []byte(name))
	return err == nil && json.Unmarshal(plain, into) == nil
}

// drop removes the pieces from one on.
func (j *jar) drop(w http.ResponseWriter, r *http.Request, name string, from int) {
	for i := from; i < maxPieces; i++ {
		if _, err := r.Cookie(j.nameOf(name, i)); err == nil {
			j.set(w, j.nameOf(name, i), "", -1)
		}
	}
}
