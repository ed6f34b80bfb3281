package git

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha1" //nolint:gosec // The known_hosts format hashes names with it.
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"path"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

var errHostKey = errors.New(`the server's host key is not one that the Secret's "knownHosts" lists; if the server's key was changed, update it`)

// hostKeys are the keys that one server may present.
type hostKeys []ssh.PublicKey

// knownKeys picks a server's keys from the text of a known_hosts file. The
// library's own matcher reads only from disk, and the manager may have none to write to.
func knownKeys(text, address string) (hostKeys, error) {
	address = strings.ToLower(address)
	withPort := knownhosts.Normalize(address)
	bare, _, _ := net.SplitHostPort(address)
	var keys, bareKeys, revoked hostKeys
	for number, line := range strings.Split(text, "\n") {
		// The parser allows a comment of only a word or two.
		fields := strings.Fields(line)
		size := 3
		if len(fields) > 0 && fields[0][0] == '@' {
			size++
		}
		marker, patterns, key, _, _, err := ssh.ParseKnownHosts([]byte(strings.Join(fields[:min(size, len(fields))], " ")))
		switch {
		case errors.Is(err, io.EOF):
		case err != nil:
			return nil, fmt.Errorf(`line %d of the Secret's "knownHosts" is not a known_hosts entry; use what ssh-keyscan prints`, number+1)
		case marker == "revoked":
			revoked = append(revoked, key)
		case marker != "":
		case matchesHost(patterns, withPort):
			keys = append(keys, key)
		case matchesHost(patterns, bare):
			bareKeys = append(bareKeys, key)
		}
	}
	// As in OpenSSH, an entry with no port stands in where the port has none.
	if len(keys) == 0 {
		keys = bareKeys
	}
	if keys = slices.DeleteFunc(keys, revoked.contains); len(keys) == 0 {
		return nil, fmt.Errorf(`the Secret's "knownHosts" has no key for %s; add what ssh-keyscan prints for it`, withPort)
	}
	return keys, nil
}

func matchesHost(patterns []string, host string) bool {
	matched := false
	for _, pattern := range patterns {
		pattern, negated := strings.CutPrefix(pattern, "!")
		if matchesPattern(pattern, host) {
			if negated {
				return false
			}
			matched = true
		}
	}
	return matched
}

func matchesPattern(pattern, host string) bool {
	if hashed, ok := strings.CutPrefix(pattern, "|1|"); ok {
		encodedSalt, want, _ := strings.Cut(hashed, "|")
		salt, err := base64.StdEncoding.DecodeString(encodedSalt)
		mac := hmac.New(sha1.New, salt)
		mac.Write([]byte(host))
		return err == nil && base64.StdEncoding.EncodeToString(mac.Sum(nil)) == want
	}
	matched, _ := path.Match(strings.NewReplacer(`\`, `\\`, "[", `\[`, "]", `\]`).Replace(strings.ToLower(pattern)), host)
	return matched
}

func (keys hostKeys) contains(key ssh.PublicKey) bool {
	return slices.ContainsFunc(keys, func(known ssh.PublicKey) bool { return bytes.Equal(known.Marshal(), key.Marshal()) })
}

func (keys hostKeys) verify(_ string, _ net.Addr, key ssh.PublicKey) error {
	if !keys.contains(key) {
		return errHostKey
	}
	return nil
}

// algorithms makes a server that has several keys present one of these.
func (keys hostKeys) algorithms() []string {
	var algorithms []string
	for _, key := range keys {
		if key.Type() == ssh.KeyAlgoRSA {
			algorithms = append(algorithms, ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256)
		}
		algorithms = append(algorithms, key.Type())
	}
	return algorithms
}
